#ifdef __APPLE__
#include <sys/acl.h>
#endif

#include <cerrno>

#include "os/unix/extensions.hpp"

namespace poppack::os {

#ifdef __APPLE__
// An empty list drops what the new file has inherited from its folder.
bool tryCopyAccessList(const char* path, int descriptor, bool /*keepsGroup*/) {
  acl_t list = ::acl_get_file(path, ACL_TYPE_EXTENDED);
  if (list == nullptr && errno != ENOENT) return errno == ENOTSUP || errno == EOPNOTSUPP;
  if (list == nullptr) list = ::acl_init(0);
  const bool isSet = list != nullptr && ::acl_set_fd_np(descriptor, list, ACL_TYPE_EXTENDED) == 0;
  const bool hasNoLists = !isSet && (errno == ENOTSUP || errno == EOPNOTSUPP);
  if (list != nullptr) ::acl_free(list);
  return isSet || hasNoLists;
}
#else
// POSIX has none.
bool tryCopyAccessList(const char* /*path*/, int /*descriptor*/, bool /*keepsGroup*/) {
  return true;
}
#endif

}  // namespace poppack::os
