#include "os/files/file.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "os/files/paths.hpp"
#include "os/files/readiness.hpp"
#include "os/process/signals.hpp"
#include "os/unix/extensions.hpp"
#include "os/unix/retry.hpp"
#include "support/call_context.hpp"
#include "support/fail.hpp"

namespace poppack::os {
namespace {

using detail::failSystem;

// Linux moves no more in one call, and macOS refuses to be asked for 2 GiB.
std::size_t capped(std::size_t size) { return std::min<std::size_t>(size, 0x7ffff000); }

int systemFlags(unsigned flags) {
  constexpr std::array<std::pair<unsigned, int>, 6> kFlags{{{kAppend, O_APPEND},
                                                            {kCreate, O_CREAT},
                                                            {kExclusive, O_EXCL},
                                                            {kTruncate, O_TRUNC},
                                                            {kNoWait, O_NONBLOCK},
                                                            {kNoFollow, O_NOFOLLOW}}};
  int result = O_CLOEXEC | O_NOCTTY;
  if ((flags & kDirectoryHandle) != 0) result |= directoryHandleFlags();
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

File File::tryOpen(const std::filesystem::path& path, unsigned flags, unsigned mode) {
  refuseEmbeddedZero(path);
  File file(
      uninterrupted([&] { return ::openat(AT_FDCWD, path.c_str(), systemFlags(flags), mode); }));
  if (file.isOpen() && (flags & kExclusive) != 0) dropInheritedAccess(file, mode);
  return file;
}

File File::openSequential(const std::filesystem::path& path, unsigned flags) {
  const auto descriptor = followLinks(path).descriptor;
  File file = descriptor ? File(::fcntl(*descriptor, F_DUPFD_CLOEXEC, 0)) : open(path, flags);
  if (!file.isOpen()) failSystem("open");
  if ((flags & kWrite) != 0) silenceBrokenPipe(file);
  return file;
}

std::size_t File::readUpTo(std::uint64_t offset, MutableBytes out) const {
  std::size_t done = 0;
  for (std::size_t got = 1; got != 0 && done < out.size(); done += got) {
    got = bytesReadAt(offset + done, [&] {
      return ::pread(descriptor_, &out[done], capped(out.size() - done),
                     static_cast<off_t>(offset + done));
    });
  }
  return done;
}

std::size_t File::readSome(MutableBytes out) const {
  if (detail::callContext().stop != nullptr) waitHeedingStop(descriptor_, Direction::Read);
  const ssize_t got = whenReady(descriptor_, Direction::Read, [&] {
    return ::read(descriptor_, out.data(), capped(out.size()));
  });
  if (got < 0) failSystem("read");
  return static_cast<std::size_t>(got);
}

void writeTo(int descriptor, Bytes bytes) {
  writeAll(descriptor, bytes.size(), [&](std::size_t done) {
    return ::write(descriptor, &bytes[done], capped(bytes.size() - done));
  });
}

void File::write(Bytes bytes) const { writeTo(descriptor_, bytes); }

void File::writeAt(std::uint64_t offset, Bytes bytes) const {
  writeAll(descriptor_, bytes.size(), [&](std::size_t done) {
    return ::pwrite(descriptor_, &bytes[done], capped(bytes.size() - done),
                    static_cast<off_t>(offset + done));
  });
}

void File::sync() const {
  // EINVAL means that this kind of file has nothing to sync.
  if (uninterrupted([&] { return syncToDisk(descriptor_); }) != 0 && errno != EINVAL) {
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

}  // namespace poppack::os
