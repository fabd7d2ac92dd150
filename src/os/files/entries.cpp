#include "os/files/entries.hpp"

#include <array>
#include <climits>
#include <cstdio>
#include <cstdlib>

#include "os/files/paths.hpp"
#include "support/fail.hpp"

namespace poppack::os {

std::filesystem::path realPath(const std::filesystem::path& path) {
  refuseEmbeddedZero(path);
  std::array<char, PATH_MAX> real{};
  if (::realpath(path.c_str(), real.data()) == nullptr) detail::failSystem("open");
  return real.data();
}

void moveEntry(const std::filesystem::path& from, const std::filesystem::path& to) {
  if (std::rename(from.c_str(), to.c_str()) != 0) detail::failSystem("move it into place");
}

}  // namespace poppack::os
