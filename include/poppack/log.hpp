#pragma once

#include <functional>
#include <string_view>

#include "poppack/export.hpp"

namespace poppack {

/// Sets where warnings go, for the whole process: problems that did not fail the call, such as a
/// failed preload. By default they go nowhere. `callback` may run on any thread.
POPPACK_API void setLogCallback(std::function<void(std::string_view message)> callback);

/// Hands `message`, made safe to print, to that callback: for a Source, a Sink or a library on top.
POPPACK_API void logWarning(std::string_view message) noexcept;

}  // namespace poppack
