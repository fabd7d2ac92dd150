#include "os/files/paths.hpp"
#include "support/fail.hpp"

namespace poppack::os {

void refuseEmbeddedZero(const std::filesystem::path& path) {
  if (path.native().find(std::filesystem::path::value_type{}) != std::string::npos) {
    detail::fail(ErrorCode::InvalidArgument, "the path contains a zero byte");
  }
}

bool makeDirectories(const std::filesystem::path& path, unsigned mode) {
  const auto make = [&](const auto& self, const std::filesystem::path& place) -> bool {
    if (tryMakeDirectory(place, mode)) return true;
    if (errno == ENOENT && place.has_relative_path()) {
      // "a/b/" is "a/b", and not a directory within it.
      self(self, (place.has_filename() ? place : place.parent_path()).parent_path());
      if (tryMakeDirectory(place, mode)) return true;
    }
    if (errno != EEXIST) detail::failSystem("create the directory");
    return false;
  };
  return make(make, path);
}

}  // namespace poppack::os
