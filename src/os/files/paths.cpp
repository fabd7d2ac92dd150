#include "os/files/paths.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>
#include <fstream>
#include <memory>

#include "support/fail.hpp"

namespace poppack::os {
namespace {

namespace fs = std::filesystem;

std::optional<int> ownDescriptor(const fs::path& path) {
  const auto descriptor = detail::parseNumber<int>(path.filename().native());
  std::error_code ignored;
  if (!descriptor || !fs::equivalent(path.parent_path(), "/proc/self/fd", ignored)) {
    return std::nullopt;
  }
  return descriptor;
}

bool isOpenForReadingAlone(const FileId& file) {
  for (const fs::path& path : listDirectory("/proc/self/fd").paths) {
    const int descriptor = detail::parseNumber<int>(path.filename().native()).value_or(-1);
    const std::optional<FileStatus> status = descriptorStatus(descriptor);
    if (status && status->id == file && (::fcntl(descriptor, F_GETFL) & O_ACCMODE) == O_RDONLY) {
      return true;
    }
  }
  return false;
}

// The device that the list shows is not the one that stat() gives on overlayfs and btrfs.
bool isMapped(const FileId& file) {
  std::ifstream mappings("/proc/self/maps");
  mappings.imbue(std::locale::classic());
  std::uint64_t inode = 0;
  for (std::string skipped, path;
       std::getline(mappings >> skipped >> skipped >> skipped >> skipped >> inode, path);) {
    if (inode == file.inode && leadsTo(detail::trimmed(path), file)) return true;
  }
  return false;
}

}  // namespace

void refuseEmbeddedZero(const fs::path& path) {
  if (path.native().find('\0') != std::string::npos) {
    detail::fail(ErrorCode::InvalidArgument, "the path contains a zero byte");
  }
}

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

bool mayWrite(const fs::path& path) noexcept {
  return ::faccessat(AT_FDCWD, path.c_str(), W_OK, AT_EACCESS) == 0;
}

bool tryMakeDirectory(const fs::path& path, unsigned mode) noexcept {
  return ::mkdir(path.c_str(), mode) == 0;
}

bool makeDirectories(const fs::path& path, unsigned parentMode) {
  const auto make = [&](const auto& self, const fs::path& place, unsigned mode) -> bool {
    if (tryMakeDirectory(place, mode)) return true;
    if (errno == ENOENT && place.has_relative_path()) {
      // "a/b/" is "a/b", and not a directory within it.
      self(self, (place.has_filename() ? place : place.parent_path()).parent_path(), parentMode);
      if (tryMakeDirectory(place, mode)) return true;
    }
    if (errno != EEXIST) detail::failSystem("create the directory");
    return false;
  };
  return make(make, path, 0777);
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

bool isBeingReadHere(const FileId& file) { return isOpenForReadingAlone(file) || isMapped(file); }

}  // namespace poppack::os
