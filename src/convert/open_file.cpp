#include "open_file.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>

#include "messages.hpp"

namespace poppack::convert {
namespace {

// Calls `step` with the count so far until it has moved `size` bytes, or moves none.
std::size_t moveAll(std::size_t size, std::string_view action, const auto& step) {
  std::size_t done = 0;
  while (done < size) {
    const ssize_t moved = step(done);
    if (moved == 0) break;
    if (moved > 0) done += static_cast<std::size_t>(moved);
    if (moved < 0 && errno != EINTR) failSystem(action);
  }
  return done;
}

}  // namespace

std::shared_ptr<OpenFile> OpenFile::forReading(const std::filesystem::path& path,
                                               bool waitForWriter) {
  // Standard input cannot be opened by name if it is a socket or another user's pipe.
  const int descriptor =
      path == "/dev/stdin"
          ? ::fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
          : ::open(path.c_str(), O_RDONLY | O_CLOEXEC | (waitForWriter ? 0 : O_NONBLOCK));
  if (descriptor < 0) failSystem("open");
  return std::make_shared<OpenFile>(descriptor);
}

std::shared_ptr<OpenFile> OpenFile::nameless() {
  const char* folder = std::getenv("TMPDIR");
  std::string path = say("{}/poppack-XXXXXX", folder != nullptr && *folder != 0 ? folder : "/tmp");
  const int descriptor = ::mkostemp(path.data(), O_CLOEXEC);
  if (descriptor < 0) failSystem("create a temporary file in $TMPDIR");
  ::unlink(path.c_str());
  return std::make_shared<OpenFile>(descriptor);
}

OpenFile::~OpenFile() { ::close(descriptor_); }

struct stat OpenFile::status() const {
  struct stat found {};
  if (::fstat(descriptor_, &found) != 0) failSystem("examine the file");
  return found;
}

std::size_t OpenFile::readNext(MutableBytes out) const {
  return moveAll(out.size(), "read", [&](std::size_t done) {
    return ::read(descriptor_, out.data() + done, out.size() - done);
  });
}

void OpenFile::readAt(std::uint64_t offset, MutableBytes out) const {
  const std::size_t got = moveAll(out.size(), "read", [&](std::size_t done) {
    return ::pread(descriptor_, out.data() + done, out.size() - done,
                   static_cast<off_t>(offset + done));
  });
  if (got != out.size()) {
    fail(ErrorCode::Truncated, "truncated while open: it no longer has byte {}", offset + got);
  }
}

void OpenFile::writeAt(std::uint64_t offset, Bytes bytes) const {
  constexpr std::string_view kAction = "write a temporary file in $TMPDIR";
  const std::size_t put = moveAll(bytes.size(), kAction, [&](std::size_t done) {
    return ::pwrite(descriptor_, bytes.data() + done, bytes.size() - done,
                    static_cast<off_t>(offset + done));
  });
  if (put != bytes.size()) fail(ErrorCode::Io, "cannot {}", kAction);
}

}  // namespace poppack::convert
