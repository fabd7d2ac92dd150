#pragma once

#include <functional>
#include <string>
#include <vector>

#include "support/export.hpp"

// Running other programs. For the tools alone, as it changes how the process takes signals.
namespace poppack::os {

/// Replaces this process with `command`, which is looked for on the PATH. Returns only if that
/// fails, with the errno.
POPPACK_SUPPORT int execute(std::vector<std::string> command);

/// Runs `child` in a forked process, which exits with its result, and waits for that. A signal
/// that is sent to this process alone is passed on. Gives the exit status as a shell would.
POPPACK_SUPPORT int runInChildProcess(const std::function<int()>& child);

}  // namespace poppack::os
