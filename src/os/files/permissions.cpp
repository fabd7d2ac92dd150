#include "os/files/permissions.hpp"

#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <cerrno>
#include <vector>

namespace poppack::os {
namespace {

constexpr const char* kAccessList = "system.posix_acl_access";

bool meansNoAccessList(int cause) {
  return cause == ENODATA || cause == ENOTSUP || cause == ENOSYS || cause == ENOENT;
}

// A new file may have inherited a list from its folder, which the old file did not have.
bool tryCopyAccessList(const char* path, int descriptor, bool keepsGroup) {
  const ssize_t size = ::getxattr(path, kAccessList, nullptr, 0);
  if (size < 0) {
    return meansNoAccessList(errno) && (::fgetxattr(descriptor, kAccessList, nullptr, 0) < 0
                                            ? meansNoAccessList(errno)
                                            : ::fremovexattr(descriptor, kAccessList) == 0);
  }
  std::vector<char> list(static_cast<std::size_t>(size));
  return keepsGroup && ::getxattr(path, kAccessList, list.data(), list.size()) == size &&
         ::fsetxattr(descriptor, kAccessList, list.data(), list.size(), 0) == 0;
}

}  // namespace

bool tryCopyPermissions(const std::filesystem::path& path, const FileStatus& old,
                        const File& file) {
  const int descriptor = file.descriptor();
  mode_t mode = old.mode;
  bool keepsGroup = true;
  if (::fchown(descriptor, old.owner, old.group) != 0) {
    mode &= ~static_cast<mode_t>(S_ISUID);
    keepsGroup = ::fchown(descriptor, static_cast<uid_t>(-1), old.group) == 0 ||
                 file.status().group == old.group;
  }
  if (!keepsGroup) {
    // Users move between the group and the others, so both get only what both had.
    const mode_t common = mode & mode >> 3 & S_IRWXO;
    mode = (mode & (S_ISUID | S_IRWXU)) | common << 3 | common;
  }
  if (!tryCopyAccessList(path.c_str(), descriptor, keepsGroup)) mode &= S_ISUID | S_IRWXU;
  return ::fchmod(descriptor, mode) == 0 && ((mode ^ old.mode) & ACCESSPERMS) == 0;
}

}  // namespace poppack::os
