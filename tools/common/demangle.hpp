#pragma once

#include <string>
#include <string_view>

namespace poppack::tools {

/// The C++ name that `symbol` stands for. Gives `symbol` itself if it is not mangled, is longer
/// than 1,024 bytes, expands to over 64 times its size, or might expand to over 16 MiB. The result
/// may not be safe to print. Thread-safe.
std::string demangled(std::string_view symbol);

}  // namespace poppack::tools
