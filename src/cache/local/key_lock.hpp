#pragma once

#include "cache/local/files.hpp"
#include "os/files/file_lock.hpp"

namespace poppack::cache::detail {

/// The right to compile one key. It only saves work: the cache is correct without it.
class KeyLock {
 public:
  using Duration = std::optional<std::chrono::milliseconds>;

  KeyLock() = default;
  KeyLock(const KeyLock&) = delete;
  KeyLock& operator=(const KeyLock&) = delete;
  ~KeyLock();

  /// Waits for the lock file at `path`. Throws only if the caller asks to stop. Once the lock has
  /// been held for `duration`, another may take it.
  os::LockResult acquire(const fs::path& path, unsigned mode, std::chrono::milliseconds timeout,
                         Duration duration = {});

 private:
  fs::path path_;
  std::optional<RegularFile> file_;
  os::FileLock lock_;
  int process_ = 0;
};

}  // namespace poppack::cache::detail
