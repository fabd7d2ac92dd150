#pragma once

#include <functional>
#include <string_view>

#include "poppack/export.hpp"

namespace poppack {

/// Sets the function that receives the library's warnings, for the whole process. A warning reports
/// a problem that did not make a call fail, such as a failed preload. By default, warnings are
/// discarded. `callback` may run on any thread.
POPPACK_API void setLogCallback(std::function<void(std::string_view message)> callback);

/// Passes `message` to the log callback, with control characters escaped. Use it to give a warning
/// from your own Source or Sink, or from a library built on Poppack.
POPPACK_API void logWarning(std::string_view message) noexcept;

}  // namespace poppack
