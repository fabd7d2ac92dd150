#include "os/files/file_lock.hpp"

#include <algorithm>
#include <cerrno>
#include <thread>

#include "os/process/process.hpp"
#include "support/call_context.hpp"

namespace poppack::os {

FileLock::~FileLock() {
  // Closing the file alone would leave the lock with any child that was forked meanwhile.
  if (process_ != 0 && process_ == processId()) unlock();
}

LockResult FileLock::acquire(const File& file, LockKind kind, std::chrono::milliseconds timeout,
                             const std::function<bool()>& keepWaiting) {
  using namespace std::chrono;
  const auto start = steady_clock::now();
  for (auto pause = 20us; !tryLock(file, kind); pause = std::min(2 * pause, 4'000us)) {
    if (errno != EWOULDBLOCK) return LockResult::Unsupported;
    if (duration_cast<milliseconds>(steady_clock::now() - start) >= timeout) {
      return LockResult::TimedOut;
    }
    if (keepWaiting && !keepWaiting()) return LockResult::Declined;
    detail::throwIfStopped();
    std::this_thread::sleep_for(pause);
  }
  descriptor_ = file.descriptor();
  process_ = processId();
  return LockResult::Held;
}

}  // namespace poppack::os
