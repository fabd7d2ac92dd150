#include "os/files/file_status.hpp"

#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/statfs.h>

#include <algorithm>

#include "support/fail.hpp"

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
  // A file system can hold times that the clock cannot.
  constexpr std::int64_t kFarthest = 9'000'000'000;
  const std::chrono::seconds seconds(
      std::clamp<std::int64_t>(found.st_mtim.tv_sec, -kFarthest, kFarthest));
  return FileStatus{.type = typeOf(found.st_mode),
                    .id = {found.st_dev, found.st_ino},
                    .size = static_cast<std::uint64_t>(found.st_size),
                    .modified = std::chrono::sys_time<std::chrono::nanoseconds>(
                        seconds + std::chrono::nanoseconds(found.st_mtim.tv_nsec)),
                    .mode = found.st_mode & 07777,
                    .owner = found.st_uid,
                    .group = found.st_gid};
}

}  // namespace

const char* describe(FileType type) noexcept {
  switch (type) {
    case FileType::Regular: return "a regular file";
    case FileType::Directory: return "a directory";
    case FileType::Link: return "a symbolic link";
    case FileType::Pipe: return "a pipe";
    case FileType::Socket: return "a socket";
    default: return "a device";
  }
}

std::optional<FileStatus> statusOf(const std::filesystem::path& path) noexcept {
  return examine([&](struct stat* found) { return ::stat(path.c_str(), found); });
}

std::optional<FileStatus> linkStatusOf(const std::filesystem::path& path) noexcept {
  return examine([&](struct stat* found) { return ::lstat(path.c_str(), found); });
}

std::optional<FileStatus> descriptorStatus(int descriptor) noexcept {
  return examine([&](struct stat* found) { return ::fstat(descriptor, found); });
}

bool exists(const std::filesystem::path& path) {
  if (statusOf(path)) return true;
  const int cause = errno;
  if (cause == ENOENT || cause == ENOTDIR) return false;
  detail::failSystem("examine " + detail::quote(path.native()), cause);
}

bool isKernelFile(const std::filesystem::path& path) noexcept {
  struct statfs system {};
  return ::statfs(path.c_str(), &system) == 0 &&
         (system.f_type == PROC_SUPER_MAGIC || system.f_type == SYSFS_MAGIC);
}

}  // namespace poppack::os
