#include <sys/xattr.h>

#include <cerrno>
#include <vector>

#include "os/unix/extensions.hpp"

namespace poppack::os {
namespace {

constexpr const char* kAccessList = "system.posix_acl_access";

bool meansNoAccessList(int cause) {
  return cause == ENODATA || cause == ENOTSUP || cause == ENOSYS || cause == ENOENT;
}

}  // namespace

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

// Here the mode masks an inherited list.
void dropInheritedAccess(const File& /*created*/, unsigned /*mode*/) {}

}  // namespace poppack::os
