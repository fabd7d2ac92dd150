#include "os/files/file.hpp"

#include <fcntl.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include <array>
#include <climits>

#include "os/files/paths.hpp"
#include "os/files/readiness.hpp"
#include "os/process/retry.hpp"
#include "os/process/signals.hpp"
#include "support/call_context.hpp"
#include "support/fail.hpp"

namespace poppack::os {
namespace {

using detail::failSystem;

int systemFlags(unsigned flags) {
  constexpr std::array<std::pair<unsigned, int>, 8> kFlags{
      {{kAppend, O_APPEND},
       {kCreate, O_CREAT},
       {kExclusive, O_EXCL},
       {kTruncate, O_TRUNC},
       {kNoWait, O_NONBLOCK},
       {kNoFollow, O_NOFOLLOW},
       {kDirect, O_DIRECT},
       {kDirectoryHandle, O_PATH | O_DIRECTORY}}};
  int result = O_CLOEXEC | O_NOCTTY;
  if ((flags & kWrite) != 0) result |= (flags & kRead) != 0 ? O_RDWR : O_WRONLY;
  for (const auto& [ours, theirs] : kFlags) result |= (flags & ours) != 0 ? theirs : 0;
  return result;
}

void waitHeedingStop(int descriptor, Direction direction) {
  while (!waitUntilReady(descriptor, direction, detail::kStopPollInterval))
    detail::throwIfStopped();
}

// An inherited descriptor may be non-blocking.
ssize_t whenReady(int descriptor, Direction direction, const auto& call) {
  ssize_t result = uninterrupted(call);
  while (result < 0 && errno == EAGAIN) {
    if (detail::callContext().stop != nullptr) waitHeedingStop(descriptor, direction);
    waitUntilReady(descriptor, direction);
    result = uninterrupted(call);
  }
  return result;
}

std::size_t bytesReadAt(std::uint64_t offset, const auto& call) {
  const ssize_t got = uninterrupted(call);
  if (got >= 0) return static_cast<std::size_t>(got);
  const int cause = errno;
  failSystem(fmt::format("read at offset {}", offset), cause);
}

// `call` writes some of the bytes from the count that it is given.
void writeAll(int descriptor, std::size_t size, const auto& call) {
  if (size == 0) return;
  const WriteSignalGuard guard;
  for (std::size_t done = 0; done < size;) {
    const ssize_t put = whenReady(descriptor, Direction::Write, [&] { return call(done); });
    if (put <= 0) failSystem("write", put < 0 ? errno : ENOSPC);
    done += static_cast<std::size_t>(put);
  }
}

}  // namespace

File::~File() {
  if (!isOpen()) return;
  const int saved = errno;
  ::close(descriptor_);
  errno = saved;
}

File File::open(const std::filesystem::path& path, unsigned flags, unsigned mode) {
  File file = tryOpen(path, flags, mode);
  if (!file.isOpen()) failSystem("open");
  return file;
}

File File::tryOpen(const std::filesystem::path& path, unsigned flags, unsigned mode) {
  refuseEmbeddedZero(path);
  return File(
      uninterrupted([&] { return ::openat(AT_FDCWD, path.c_str(), systemFlags(flags), mode); }));
}

File File::openSequential(const std::filesystem::path& path, unsigned flags) {
  const auto descriptor = followLinks(path).descriptor;
  if (!descriptor) return open(path, flags);
  File file(::fcntl(*descriptor, F_DUPFD_CLOEXEC, 0));
  if (!file.isOpen()) failSystem("open");
  return file;
}

File File::openWhole(const std::filesystem::path& path) {
  return hasType(path, FileType::Regular) ? open(path, kRead) : openSequential(path, kRead);
}

FileStatus File::status() const {
  const std::optional<FileStatus> found = descriptorStatus(descriptor_);
  if (!found) failSystem("examine the file");
  return *found;
}

void File::readPartsAt(std::uint64_t offset, std::span<const MutableBytes> parts) const {
  std::array<iovec, IOV_MAX> vectors;
  for (std::size_t filled = 0;;) {  // Of the first part.
    for (; !parts.empty() && filled >= parts.front().size(); parts = parts.subspan(1)) {
      filled -= parts.front().size();
    }
    if (parts.empty()) return;
    const std::size_t count = std::min(parts.size(), vectors.size());
    for (std::size_t i = 0; i < count; ++i) vectors[i] = {parts[i].data(), parts[i].size()};
    vectors[0] = {parts[0].data() + filled, parts[0].size() - filled};
    const std::size_t got = bytesReadAt(offset, [&] {
      return ::preadv(descriptor_, vectors.data(), static_cast<int>(count),
                      static_cast<off_t>(offset));
    });
    if (got == 0) {
      detail::fail(ErrorCode::Truncated, "truncated while open: the file no longer has byte {}",
                   offset);
    }
    offset += got;
    filled += got;
  }
}

std::size_t File::readUpTo(std::uint64_t offset, MutableBytes out) const {
  std::size_t done = 0;
  for (std::size_t got = 1; got != 0 && done < out.size(); done += got) {
    got = bytesReadAt(offset + done, [&] {
      return ::pread(descriptor_, &out[done], out.size() - done, static_cast<off_t>(offset + done));
    });
  }
  return done;
}

std::size_t File::readSome(MutableBytes out) const {
  if (detail::callContext().stop != nullptr) waitHeedingStop(descriptor_, Direction::Read);
  const ssize_t got = whenReady(descriptor_, Direction::Read,
                                [&] { return ::read(descriptor_, out.data(), out.size()); });
  if (got < 0) failSystem("read");
  return static_cast<std::size_t>(got);
}

std::size_t File::read(MutableBytes out) const {
  std::size_t done = 0;
  for (std::size_t got = 1; got != 0 && done < out.size(); done += got) {
    got = readSome(out.subspan(done));
  }
  return done;
}

void File::expectSequentialReads() const noexcept {
  ::posix_fadvise(descriptor_, 0, 0, POSIX_FADV_SEQUENTIAL);
}

bool File::wouldWaitAt(std::uint64_t offset) const noexcept {
  std::byte byte{};
  const iovec part{&byte, 1};
  return ::preadv2(descriptor_, &part, 1, static_cast<off_t>(offset), RWF_NOWAIT) < 0 &&
         errno == EAGAIN;
}

void writeTo(int descriptor, Bytes bytes) {
  writeAll(descriptor, bytes.size(), [&](std::size_t done) {
    return ::write(descriptor, &bytes[done], bytes.size() - done);
  });
}

void File::write(Bytes bytes) const { writeTo(descriptor_, bytes); }

void File::writeAt(std::uint64_t offset, Bytes bytes) const {
  writeAll(descriptor_, bytes.size(), [&](std::size_t done) {
    return ::pwrite(descriptor_, &bytes[done], bytes.size() - done,
                    static_cast<off_t>(offset + done));
  });
}

bool File::tryAllocate(std::uint64_t offset, std::uint64_t size) const noexcept {
  const WriteSignalGuard guard;
  return uninterrupted([&] {
           return ::fallocate(descriptor_, 0, static_cast<off_t>(offset), static_cast<off_t>(size));
         }) == 0;
}

void File::sync() const {
  // EINVAL means that this kind of file has nothing to sync.
  if (uninterrupted([&] { return ::fsync(descriptor_); }) != 0 && errno != EINVAL) {
    failSystem("sync");
  }
}

void File::syncNames() const {
  const File listable(
      uninterrupted([&] { return ::openat(descriptor_, ".", O_RDONLY | O_CLOEXEC); }));
  // A directory that may be written but not listed cannot be synced.
  if (!listable.isOpen() && errno != EACCES) failSystem("sync its directory");
  if (listable.isOpen()) listable.sync();
}

// Closing a copy of the descriptor is the way to ask.
void File::checkWrites() const {
  const int copy = ::fcntl(descriptor_, F_DUPFD_CLOEXEC, 0);
  if (copy < 0 || (::close(copy) != 0 && errno != EINTR)) failSystem("write");
}

bool File::tryTruncate(std::uint64_t size) const noexcept {
  return uninterrupted([&] { return ::ftruncate(descriptor_, static_cast<off_t>(size)); }) == 0;
}

void File::touch() const noexcept {
  // The kernel's own stamps are too coarse to order uses, but only the owner may set others.
  timespec now{};
  ::clock_gettime(CLOCK_REALTIME, &now);
  if (::futimens(descriptor_, std::array{now, now}.data()) != 0) ::futimens(descriptor_, nullptr);
}

bool File::tryClone(const File& other) const noexcept {
  return ::ioctl(descriptor_, FICLONE, other.descriptor_) == 0;
}

}  // namespace poppack::os
