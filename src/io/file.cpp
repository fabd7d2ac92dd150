#include "io/file.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/file.h>
#include <unistd.h>

#include <charconv>
#include <thread>

#include "base/fail.hpp"

namespace poppack::detail {
namespace {

namespace fs = std::filesystem;

auto uninterrupted(const auto& call) {
  auto result = call();
  while (result < 0 && errno == EINTR) result = call();
  return result;
}

// An inherited descriptor may be non-blocking.
ssize_t whenReady(int descriptor, short event, const auto& call) {
  ssize_t result = uninterrupted(call);
  while (result < 0 && errno == EAGAIN) {
    pollfd wanted{descriptor, event, 0};
    ::poll(&wanted, 1, -1);
    result = uninterrupted(call);
  }
  return result;
}

// The system would stop at the zero and use another file.
void refuseEmbeddedZero(const fs::path& path) {
  if (path.native().find('\0') != std::string::npos) {
    fail(ErrorCode::InvalidArgument, "the path contains a zero byte");
  }
}

std::optional<int> ownDescriptor(const fs::path& path) {
  const std::string name = path.filename();
  int descriptor = 0;
  const auto [end, problem] = std::from_chars(name.data(), name.data() + name.size(), descriptor);
  if (problem != std::errc() || end != name.data() + name.size()) return std::nullopt;
  std::error_code ignored;
  if (!fs::equivalent(path.parent_path(), "/proc/self/fd", ignored)) return std::nullopt;
  return descriptor;
}

}  // namespace

File::~File() {
  if (!isOpen()) return;
  const int saved = errno;
  ::close(descriptor_);
  errno = saved;
}

File File::open(const fs::path& path, int flags) {
  refuseEmbeddedZero(path);
  File file = tryOpenAt(AT_FDCWD, path.c_str(), flags, 0);
  if (!file.isOpen()) failSystem("open");
  return file;
}

File File::tryOpenAt(int directory, const char* name, int flags, mode_t mode) noexcept {
  return File(
      uninterrupted([&] { return ::openat(directory, name, flags | O_CLOEXEC | O_NOCTTY, mode); }));
}

struct stat File::status() const {
  struct stat status {};
  if (::fstat(descriptor_, &status) != 0) failSystem("examine the file");
  return status;
}

void File::readAt(std::uint64_t offset, std::span<iovec> parts) const {
  while (!parts.empty()) {
    const ssize_t result = uninterrupted([&] {
      return ::preadv(descriptor_, parts.data(), static_cast<int>(parts.size()),
                      static_cast<off_t>(offset));
    });
    if (result < 0) {
      const int cause = errno;
      failSystem(concat("read at offset ", offset), cause);
    }
    if (result == 0) {
      fail(ErrorCode::Truncated, "truncated while open: the file no longer has byte ", offset);
    }
    auto got = static_cast<std::size_t>(result);
    offset += got;
    while (!parts.empty() && got >= parts.front().iov_len) {
      got -= parts.front().iov_len;
      parts = parts.subspan(1);
    }
    if (got != 0) {
      parts.front() = {static_cast<char*>(parts.front().iov_base) + got,
                       parts.front().iov_len - got};
    }
  }
}

std::size_t File::readSome(MutableBytes out) const {
  const ssize_t got =
      whenReady(descriptor_, POLLIN, [&] { return ::read(descriptor_, out.data(), out.size()); });
  if (got < 0) failSystem("read");
  return static_cast<std::size_t>(got);
}

void File::write(Bytes bytes) const {
  while (!bytes.empty()) {
    const ssize_t put = whenReady(descriptor_, POLLOUT,
                                  [&] { return ::write(descriptor_, bytes.data(), bytes.size()); });
    if (put <= 0) failSystem("write", put < 0 ? errno : ENOSPC);
    bytes = bytes.subspan(static_cast<std::size_t>(put));
  }
}

void File::sync() const {
  // EINVAL means that this kind of file has nothing to sync.
  if (uninterrupted([&] { return ::fsync(descriptor_); }) != 0 && errno != EINVAL) {
    failSystem("sync");
  }
}

bool File::tryTruncate(std::uint64_t size) const noexcept {
  return uninterrupted([&] { return ::ftruncate(descriptor_, static_cast<off_t>(size)); }) == 0;
}

bool File::lock(int operation, std::chrono::milliseconds timeout) const {
  using std::chrono::milliseconds;
  const auto start = std::chrono::steady_clock::now();
  while (::flock(descriptor_, operation | LOCK_NB) != 0) {
    if (errno != EWOULDBLOCK && errno != EINTR) failSystem("lock the file");
    const auto waited = std::chrono::steady_clock::now() - start;
    if (std::chrono::duration_cast<milliseconds>(waited) >= timeout) return false;
    std::this_thread::sleep_for(milliseconds(2));
  }
  return true;
}

void File::unlock() const noexcept { ::flock(descriptor_, LOCK_UN); }

const char* describeFileType(mode_t mode) noexcept {
  if (S_ISDIR(mode)) return "a directory";
  if (S_ISFIFO(mode)) return "a pipe";
  return S_ISSOCK(mode) ? "a socket" : "a device";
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
  failSystem("open", ELOOP);
}

File openSequential(const fs::path& path, int flags) {
  const auto descriptor = followLinks(path).descriptor;
  if (!descriptor) return File::open(path, flags);
  File file(::fcntl(*descriptor, F_DUPFD_CLOEXEC, 0));
  if (!file.isOpen()) failSystem("open");
  return file;
}

}  // namespace poppack::detail
