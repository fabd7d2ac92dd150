#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "os/unix/extensions.hpp"
#include "support/fail.hpp"

namespace poppack::os {

File File::reopenDirect() const { detail::failSystem("open", ENOTSUP); }

int directoryHandleFlags() noexcept {
#ifdef O_SEARCH
  return O_SEARCH | O_DIRECTORY;
#else
  return O_RDONLY | O_DIRECTORY;
#endif
}

int syncToDisk(int descriptor) noexcept {
#ifdef F_FULLFSYNC
  // macOS has several errors for a pipe, a socket or a terminal, which need no sync.
  if (struct stat status{};
      ::fstat(descriptor, &status) == 0 &&
      (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode) || S_ISCHR(status.st_mode))) {
    return 0;
  }
  // On macOS, fsync() leaves the bytes in the drive's cache. Some mounts have nothing better.
  if (::fcntl(descriptor, F_FULLFSYNC) == 0) return 0;
  if (errno != ENOTSUP && errno != ENOTTY && errno != EINVAL && errno != ENODEV) return -1;
#endif
  return ::fsync(descriptor);
}

int makePrivatePipe(std::array<int, 2>& ends) noexcept {
  if (::pipe(ends.data()) != 0) return -1;
  for (const int end : ends) ::fcntl(end, F_SETFD, FD_CLOEXEC);
  return 0;
}

void silenceBrokenPipe([[maybe_unused]] const File& file) noexcept {
#ifdef F_SETNOSIGPIPE
  ::fcntl(file.descriptor(), F_SETNOSIGPIPE, 1);
#endif
}

std::optional<int> ownDescriptor(const std::filesystem::path& path) {
  if (path == "/dev/stdin") return STDIN_FILENO;
  if (path == "/dev/stdout") return STDOUT_FILENO;
  if (path == "/dev/stderr") return STDERR_FILENO;
  if (path.parent_path() != "/dev/fd") return std::nullopt;
  return detail::parseNumber<int>(path.filename().native());
}

File tryCreateUnnamed(const File& /*directory*/, unsigned /*mode*/) { return {}; }

bool tryGiveName(const File& /*unnamed*/, const File& /*directory*/, const char* /*name*/) {
  errno = ENOTSUP;
  return false;
}

}  // namespace poppack::os
