#include "os/files/modes.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include "os/files/permissions.hpp"
#include "os/files/temporary.hpp"

namespace poppack::os {
namespace {

constexpr unsigned kPrivate = 0600;

void fillAndPublish(PendingFile& pending, const std::filesystem::path& path, Bytes bytes) {
  pending.file().write(bytes);
  pending.file().checkWrites();
  pending.publish(path.filename());
}

}  // namespace

bool trySetMode(const std::filesystem::path& path, unsigned mode) noexcept {
  return ::chmod(path.c_str(), mode) == 0;
}

bool trySetMode(const File& file, unsigned mode) noexcept {
  return ::fchmod(file.descriptor(), mode) == 0;
}

void publishWithMode(const std::filesystem::path& path, Bytes bytes, unsigned mode) {
  PendingFile pending(path.parent_path(), kPrivate);
  if (mode != kPrivate) trySetMode(pending.file(), mode);
  fillAndPublish(pending, path, bytes);
}

void publishInPlaceOf(const std::filesystem::path& path, Bytes bytes, const FileStatus& old) {
  PendingFile pending(path.parent_path(), kPrivate);
  tryCopyPermissions(path, old, pending.file());
  fillAndPublish(pending, path, bytes);
}

bool isOwnedByThisUser(const FileStatus& status) noexcept { return status.owner == ::geteuid(); }

}  // namespace poppack::os
