#pragma once

#include <string>
#include <string_view>

// The results may not be safe to print. Thread-safe.
namespace poppack::tools {

/// The kernel's name in C++, without what differs from build to build.
std::string kernelNameOf(std::string_view symbol);

/// The symbol of the kernel's name alone, without template arguments or parameters. It is the same
/// for each instance of a template, and can be demangled however long `symbol` is.
std::string templateSymbolOf(std::string_view symbol);

}  // namespace poppack::tools
