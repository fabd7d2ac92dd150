#include "os/files/paths.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>
#include <memory>

#include "os/unix/extensions.hpp"
#include "support/fail.hpp"

namespace poppack::os {

namespace fs = std::filesystem;

LinkEnd followLinks(fs::path path) {
  refuseEmbeddedZero(path);
  constexpr int kMostLinks = 40;
  for (int followed = 0; followed <= kMostLinks; ++followed) {
    if (const auto descriptor = ownDescriptor(path)) return {path, descriptor};
    std::error_code notALink;
    const fs::path next = fs::read_symlink(path, notALink);
    if (notALink) return {path, std::nullopt};
    path = path.parent_path() / next;
  }
  detail::failSystem("open", ELOOP);
}

fs::path absolutePath(const fs::path& path) {
  if (path.empty()) return path;  // libc++ would give the working directory.
  std::error_code ignored;
  return fs::absolute(path, ignored);
}

fs::path realPath(const fs::path& path) {
  refuseEmbeddedZero(path);
  std::error_code problem;
  fs::path real = fs::canonical(path, problem);
  if (problem) detail::failSystem("open", problem.value());
  return real;
}

bool isOrdinaryName(std::string_view name) noexcept {
  return !name.starts_with('/') && name.find('\0') == std::string_view::npos;
}

bool mayWrite(const fs::path& path) noexcept {
  return ::faccessat(AT_FDCWD, path.c_str(), W_OK, AT_EACCESS) == 0;
}

bool tryMakeDirectory(const fs::path& path, unsigned mode) noexcept {
  return ::mkdir(path.c_str(), static_cast<mode_t>(mode)) == 0;
}

void moveEntry(const fs::path& from, const fs::path& to) {
  if (std::rename(from.c_str(), to.c_str()) != 0) detail::failSystem("move it into place");
}

bool tryRemoveFile(const fs::path& path) noexcept { return ::unlink(path.c_str()) == 0; }

bool tryRemoveDirectory(const fs::path& path) noexcept { return ::rmdir(path.c_str()) == 0; }

Listing listDirectory(const fs::path& directory) {
  Listing listing;
  const auto close = [](DIR* open) { ::closedir(open); };
  const std::unique_ptr<DIR, decltype(close)> stream(::opendir(directory.c_str()), close);
  while (stream) {
    errno = 0;
    const dirent* entry = ::readdir(stream.get());
    if (entry == nullptr) break;
    const std::string_view name = entry->d_name;
    if (name != "." && name != "..") listing.paths.push_back(directory / name);
  }
  listing.problem = errno;
  return listing;
}

}  // namespace poppack::os
