#pragma once

#include <chrono>
#include <functional>

#include "os/files/file.hpp"
#include "support/export.hpp"

namespace poppack::os {

enum class LockKind { Shared, Exclusive };

enum class LockResult {
  Held,
  TimedOut,
  Declined,     ///< The caller chose to stop waiting.
  Unsupported,  ///< The file system has no locks. errno has the cause.
};

/// An advisory lock on a whole file, as flock() takes it. It ends with this object or with its
/// process, and a forked child leaves it to the parent. Its File must outlive it.
class POPPACK_SUPPORT FileLock {
 public:
  FileLock() = default;
  FileLock(FileLock&& other) noexcept { *this = std::move(other); }
  FileLock& operator=(FileLock&& other) noexcept {
    std::swap(descriptor_, other.descriptor_);
    std::swap(process_, other.process_);
    return *this;
  }
  ~FileLock();

  /// Tries at least once. `keepWaiting`, if any, is asked between the tries. Throws if the
  /// caller asks to stop.
  LockResult acquire(const File& file, LockKind kind, std::chrono::milliseconds timeout,
                     const std::function<bool()>& keepWaiting = {});

 private:
  static bool tryLock(const File& file, LockKind kind) noexcept;
  void unlock() const noexcept;

  int descriptor_ = -1;
  int process_ = 0;
};

}  // namespace poppack::os
