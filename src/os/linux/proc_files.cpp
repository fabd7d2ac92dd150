#include <fcntl.h>
#include <linux/magic.h>
#include <sys/statfs.h>

#include <fstream>

#include "os/files/paths.hpp"
#include "os/unix/extensions.hpp"
#include "support/text.hpp"

namespace poppack::os {
namespace {

bool isOpenForReadingAlone(const FileId& file) {
  for (const std::filesystem::path& path : listDirectory("/proc/self/fd").paths) {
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

std::optional<int> ownDescriptor(const std::filesystem::path& path) {
  const auto descriptor = detail::parseNumber<int>(path.filename().native());
  std::error_code ignored;
  if (!descriptor || !std::filesystem::equivalent(path.parent_path(), "/proc/self/fd", ignored)) {
    return std::nullopt;
  }
  return descriptor;
}

bool isKernelFile(const std::filesystem::path& path) noexcept {
  struct statfs system {};
  return ::statfs(path.c_str(), &system) == 0 &&
         (system.f_type == PROC_SUPER_MAGIC || system.f_type == SYSFS_MAGIC);
}

bool isBeingReadHere(const FileId& file) { return isOpenForReadingAlone(file) || isMapped(file); }

std::shared_ptr<const void> noteMapping(const File& /*file*/) { return nullptr; }

}  // namespace poppack::os
