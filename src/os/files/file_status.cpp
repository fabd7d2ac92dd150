#include "os/files/file_status.hpp"
#include "support/fail.hpp"
#include "support/path_text.hpp"

namespace poppack::os {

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

bool exists(const std::filesystem::path& path) {
  if (statusOf(path)) return true;
  const int cause = errno;
  if (cause == ENOENT || cause == ENOTDIR) return false;
  detail::failSystem("examine " + detail::quote(detail::toText(path)), cause);
}

}  // namespace poppack::os
