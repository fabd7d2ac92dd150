#include "os/files/file_status.hpp"

#include <sys/stat.h>

#include <algorithm>

namespace poppack::os {
namespace {

FileType typeOf(mode_t mode) noexcept {
  if (S_ISREG(mode)) return FileType::Regular;
  if (S_ISDIR(mode)) return FileType::Directory;
  if (S_ISLNK(mode)) return FileType::Link;
  if (S_ISFIFO(mode)) return FileType::Pipe;
  return S_ISSOCK(mode) ? FileType::Socket : FileType::Device;
}

std::optional<FileStatus> examine(const auto& call) noexcept {
  struct stat found {};
  if (call(&found) != 0) return std::nullopt;
#ifdef __APPLE__
  const timespec modified = found.st_mtimespec;
#else
  const timespec modified = found.st_mtim;
#endif
  // A file system can hold times that the clock cannot.
  constexpr std::int64_t kFarthest = 9'000'000'000;
  const std::chrono::seconds seconds(
      std::clamp<std::int64_t>(modified.tv_sec, -kFarthest, kFarthest));
  return FileStatus{.type = typeOf(found.st_mode),
                    .id = {static_cast<std::uint64_t>(found.st_dev), found.st_ino},
                    .size = static_cast<std::uint64_t>(found.st_size),
                    .modified = std::chrono::sys_time<std::chrono::nanoseconds>(
                        seconds + std::chrono::nanoseconds(modified.tv_nsec)),
                    .mode = found.st_mode & 07777U,
                    .owner = found.st_uid,
                    .group = found.st_gid};
}

}  // namespace

std::optional<FileStatus> statusOf(const std::filesystem::path& path) noexcept {
  return examine([&](struct stat* found) { return ::stat(path.c_str(), found); });
}

std::optional<FileStatus> linkStatusOf(const std::filesystem::path& path) noexcept {
  return examine([&](struct stat* found) { return ::lstat(path.c_str(), found); });
}

std::optional<FileStatus> descriptorStatus(int descriptor) noexcept {
  return examine([&](struct stat* found) { return ::fstat(descriptor, found); });
}

}  // namespace poppack::os
