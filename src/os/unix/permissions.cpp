#include "os/files/permissions.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include "os/files/temporary.hpp"
#include "os/unix/extensions.hpp"
#include "poppack/log.hpp"
#include "support/text.hpp"

namespace poppack::os {
namespace {

constexpr unsigned kPrivate = 0600;

void publish(const std::filesystem::path& path, Bytes bytes, const auto& setPermissions) {
  PendingFile pending(path.parent_path(), kPrivate);
  setPermissions(pending.file());
  pending.file().write(bytes);
  pending.file().checkWrites();
  pending.publish(path.filename());
}

}  // namespace

bool trySetMode(const std::filesystem::path& path, unsigned mode) noexcept {
  return ::chmod(path.c_str(), static_cast<mode_t>(mode)) == 0;
}

bool trySetMode(const File& file, unsigned mode) noexcept {
  return ::fchmod(file.descriptor(), static_cast<mode_t>(mode)) == 0;
}

bool isOwnedByThisUser(const FileStatus& status) noexcept { return status.owner == ::geteuid(); }

void copyPermissions(const std::filesystem::path& path, const FileStatus& old, const File& file) {
  const int descriptor = file.descriptor();
  unsigned mode = old.mode;
  bool keepsGroup = true;
  if (::fchown(descriptor, old.owner, old.group) != 0) {
    mode &= ~unsigned{S_ISUID};
    keepsGroup = ::fchown(descriptor, static_cast<uid_t>(-1), old.group) == 0 ||
                 file.status().group == old.group;
  }
  if (!keepsGroup) {
    // Users move between the group and the others, so both get only what both had.
    const unsigned common = mode & mode >> 3 & S_IRWXO;
    mode = (mode & (S_ISUID | S_IRWXU)) | common << 3 | common;
  }
  if (!tryCopyAccessList(path.c_str(), descriptor, keepsGroup)) mode &= S_ISUID | S_IRWXU;
  if (!trySetMode(file, mode) || ((mode ^ old.mode) & 0777) != 0) {
    logWarning(detail::printable(path.native()) + ": cannot keep all of the file's permissions");
  }
}

void publishWithMode(const std::filesystem::path& path, Bytes bytes, unsigned mode) {
  publish(path, bytes, [&](const File& file) {
    if (mode != kPrivate) trySetMode(file, mode);
  });
}

void publishInPlaceOf(const std::filesystem::path& path, Bytes bytes, const FileStatus& old) {
  publish(path, bytes, [&](const File& file) { copyPermissions(path, old, file); });
}

}  // namespace poppack::os
