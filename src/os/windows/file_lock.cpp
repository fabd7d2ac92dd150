#include <cerrno>

#include "os/files/file_lock.hpp"
#include "os/windows/win32.hpp"

namespace poppack::os {
namespace {

// A lock keeps others from reading its bytes, so it is on one that no file has.
OVERLAPPED lockedByte() noexcept {
  OVERLAPPED place{};
  place.OffsetHigh = 1 << 30;
  return place;
}

}  // namespace

bool FileLock::tryLock(const File& file, LockKind kind) noexcept {
  OVERLAPPED place = lockedByte();
  const DWORD how =
      LOCKFILE_FAIL_IMMEDIATELY | (kind == LockKind::Shared ? 0 : LOCKFILE_EXCLUSIVE_LOCK);
  if (succeeded(::LockFileEx(handleOf(file), how, 0, 1, 0, &place))) return true;
  if (errno == EBUSY) errno = EWOULDBLOCK;
  return false;
}

void FileLock::unlock() const noexcept {
  OVERLAPPED place = lockedByte();
  ::UnlockFileEx(handleOf(descriptor_), 0, 1, 0, &place);
}

}  // namespace poppack::os
