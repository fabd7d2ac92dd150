#ifdef __APPLE__
#include <sys/acl.h>
#endif

#include <cerrno>

#include "os/unix/extensions.hpp"
#include "support/fail.hpp"

namespace poppack::os {

#ifdef __APPLE__
namespace {

bool hasNoLists() { return errno == ENOTSUP || errno == EOPNOTSUPP; }

// Frees `list`. An empty one drops what a new file has inherited from its folder.
bool trySetAccessList(int descriptor, acl_t list) {
  if (list == nullptr) return false;
  const bool isSet = ::acl_set_fd_np(descriptor, list, ACL_TYPE_EXTENDED) == 0 || hasNoLists();
  ::acl_free(list);
  return isSet;
}

}  // namespace

bool tryCopyAccessList(const char* path, int descriptor, bool /*keepsGroup*/) {
  acl_t list = ::acl_get_file(path, ACL_TYPE_EXTENDED);
  if (list == nullptr && errno != ENOENT) return hasNoLists();
  return trySetAccessList(descriptor, list != nullptr ? list : ::acl_init(0));
}

void dropInheritedAccess(const File& created, unsigned mode) {
  if ((mode & 077) == 0 && !trySetAccessList(created.descriptor(), ::acl_init(0))) {
    detail::failSystem("make it private");
  }
}
#else
// POSIX has none.
bool tryCopyAccessList(const char* /*path*/, int /*descriptor*/, bool /*keepsGroup*/) {
  return true;
}

void dropInheritedAccess(const File& /*created*/, unsigned /*mode*/) {}
#endif

}  // namespace poppack::os
