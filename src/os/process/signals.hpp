#pragma once

#include "support/export.hpp"

namespace poppack::os {

/// While it lives, a closed pipe or a file size limit fails this thread's write with an errno
/// instead of killing the process. The program's own handlers are left alone.
class WriteSignalGuard {
 public:
  WriteSignalGuard() noexcept;
  WriteSignalGuard(const WriteSignalGuard&) = delete;
  WriteSignalGuard& operator=(const WriteSignalGuard&) = delete;
  ~WriteSignalGuard();

 private:
  [[maybe_unused]] unsigned guarded_ = 0;  // A bit for each signal that this has blocked.
};

/// Raises SIGPIPE, which ends a command quietly when its reader has left, unless it is ignored.
POPPACK_SUPPORT void raiseBrokenPipe() noexcept;

}  // namespace poppack::os
