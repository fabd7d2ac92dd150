// Also built without POPPACK_WITH_REMOTE, so that paths work and URLs are refused.

#include "poppack/remote.hpp"
#include "support/path_text.hpp"

namespace poppack::remote {

Input inputAt(std::string_view location, const Options& options) {
  if (isUrl(location)) return open(location, options);
  return toPath(location);
}

Output outputAt(std::string_view location, const Options& options) {
  if (isUrl(location)) return create(location, options);
  return toPath(location);
}

}  // namespace poppack::remote
