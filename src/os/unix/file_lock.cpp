#include <sys/file.h>

#include "os/files/file_lock.hpp"
#include "os/unix/retry.hpp"

namespace poppack::os {

// Every Unix has flock(). POSIX's own locks would not keep the threads of one process apart.
bool FileLock::tryLock(const File& file, LockKind kind) noexcept {
  const int operation = (kind == LockKind::Shared ? LOCK_SH : LOCK_EX) | LOCK_NB;
  return uninterrupted([&] { return ::flock(file.descriptor(), operation); }) == 0;
}

void FileLock::unlock() const noexcept {
  uninterrupted([&] { return ::flock(descriptor_, LOCK_UN); });
}

}  // namespace poppack::os
