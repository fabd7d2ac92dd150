#include "cache/posix.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <thread>

#include "poppack/attribute.hpp"

namespace poppack::cache::detail {

using namespace std::chrono_literals;

std::string inQuotes(std::string_view text) { return Attribute(text).toString(); }

void failOn(const fs::path& path, std::string_view action, int errorNumber) {
  const std::error_code cause(errorNumber, std::generic_category());
  throw Error(ErrorCode::Io,
              inQuotes(path.native()) + ": cannot " + std::string(action) + ": " + cause.message(),
              cause);
}

std::optional<OpenFile> OpenFile::open(const fs::path& path, int flags) {
  // First, so that a failure to copy the path cannot leak the descriptor.
  OpenFile file(path);
  int& descriptor = file.descriptor_;
  do {
    descriptor = ::open(path.c_str(), flags | O_CLOEXEC | O_NONBLOCK | O_NOCTTY, 0666);
  } while (descriptor < 0 && errno == EINTR);
  if (descriptor < 0 && (errno == ENOENT || errno == ENOTDIR)) return std::nullopt;
  if (descriptor < 0) failOn(path, "open");
  if (::fstat(descriptor, &file.status_) != 0) failOn(path, "open");
  if (!S_ISREG(file.status_.st_mode)) {
    throw Error(ErrorCode::NotPoppack, inQuotes(path.native()) + " is not a regular file");
  }
  return file;
}

OpenFile::OpenFile(OpenFile&& other) noexcept
    : path_(std::move(other.path_)),
      descriptor_(std::exchange(other.descriptor_, -1)),
      status_(other.status_),
      lockedBy_(std::exchange(other.lockedBy_, 0)) {}

OpenFile::~OpenFile() {
  // Closing alone would leave the lock with any child that was forked meanwhile.
  if (lockedBy_ != 0 && lockedBy_ == ::getpid()) ::flock(descriptor_, LOCK_UN);
  if (descriptor_ >= 0) ::close(descriptor_);
}

bool OpenFile::isInPlace() const noexcept {
  struct stat now {};
  return ::stat(path_.c_str(), &now) == 0 && now.st_ino == status_.st_ino &&
         now.st_dev == status_.st_dev;
}

std::size_t OpenFile::read(MutableBytes out, std::uint64_t offset) const {
  std::size_t done = 0;
  while (done < out.size()) {
    const ssize_t count =
        ::pread(descriptor_, &out[done], out.size() - done, static_cast<off_t>(offset + done));
    if (count == 0) break;
    if (count < 0 && errno != EINTR) failOn(path_, "read");
    if (count > 0) done += static_cast<std::size_t>(count);
  }
  return done;
}

void OpenFile::overwrite(Bytes bytes) const {
  // Writing past this limit would kill the process.
  if (rlimit limit{}; ::getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < bytes.size()) {
    failOn(path_, "write", EFBIG);
  }
  for (std::size_t done = 0; done < bytes.size();) {
    const ssize_t count =
        ::pwrite(descriptor_, &bytes[done], bytes.size() - done, static_cast<off_t>(done));
    if (count < 0 && errno != EINTR) failOn(path_, "write");
    if (count > 0) done += static_cast<std::size_t>(count);
  }
}

void OpenFile::touch() const noexcept {
  // The kernel's own stamps are too coarse to order uses, but only the owner may set others.
  timespec now{};
  ::clock_gettime(CLOCK_REALTIME, &now);
  if (::futimens(descriptor_, std::array{now, now}.data()) != 0) ::futimens(descriptor_, nullptr);
}

Locking OpenFile::lock(std::chrono::steady_clock::time_point deadline,
                       const std::function<bool()>& keepWaiting) {
  for (auto pause = 20us; ::flock(descriptor_, LOCK_EX | LOCK_NB) != 0;
       pause = std::min(2 * pause, 10'000us)) {
    if (errno != EWOULDBLOCK && errno != EINTR) return Locking::Unsupported;
    if (std::chrono::steady_clock::now() >= deadline) return Locking::TimedOut;
    if (keepWaiting && !keepWaiting()) return Locking::Declined;
    std::this_thread::sleep_for(pause);
  }
  lockedBy_ = ::getpid();
  return Locking::Held;
}

std::chrono::system_clock::time_point modificationTime(const struct stat& status) {
  // A file system can hold times that the clock cannot.
  constexpr std::int64_t kFarthest = 9'000'000'000;
  const std::chrono::seconds seconds(
      std::clamp<std::int64_t>(status.st_mtim.tv_sec, -kFarthest, kFarthest));
  return std::chrono::system_clock::time_point(seconds +
                                               std::chrono::nanoseconds(status.st_mtim.tv_nsec));
}

}  // namespace poppack::cache::detail
