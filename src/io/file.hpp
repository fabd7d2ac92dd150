#pragma once

#include <sys/stat.h>
#include <sys/uio.h>

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <utility>

#include "poppack/buffer.hpp"

namespace poppack::detail {

/// Owns a file descriptor. Calls resume after signals and short transfers, and throw Error(Io).
class File {
 public:
  File() = default;
  explicit File(int descriptor) : descriptor_(descriptor) {}
  File(File&& other) noexcept : descriptor_(std::exchange(other.descriptor_, -1)) {}
  File& operator=(File&& other) noexcept {
    std::swap(descriptor_, other.descriptor_);
    return *this;
  }
  ~File();

  static File open(const std::filesystem::path& path, int flags);
  /// Leaves a failure in errno, and gives a File that is not open.
  static File tryOpenAt(int directory, const char* name, int flags, mode_t mode) noexcept;

  int descriptor() const noexcept { return descriptor_; }
  bool isOpen() const noexcept { return descriptor_ >= 0; }
  /// Leads to this very file, even if it has no name or another has taken it.
  std::string pathOfDescriptor() const { return "/proc/self/fd/" + std::to_string(descriptor_); }
  struct stat status() const;
  std::uint64_t size() const { return static_cast<std::uint64_t>(status().st_size); }

  /// Fills `parts` from `offset` on, using them up. Throws Error(Truncated) if the file ends first.
  void readAt(std::uint64_t offset, std::span<iovec> parts) const;
  /// Waits for at least one byte. Gives 0 at the end.
  std::size_t readSome(MutableBytes out) const;
  void write(Bytes bytes) const;
  void sync() const;
  /// False if it cannot be cut to `size`.
  bool tryTruncate(std::uint64_t size) const noexcept;

  /// Takes flock()'s LOCK_SH or LOCK_EX, which dies with the process. False after `timeout`.
  bool lock(int operation, std::chrono::milliseconds timeout) const;
  void unlock() const noexcept;

 private:
  int descriptor_ = -1;
};

/// Such as "a directory", for a file that is not a regular one.
const char* describeFileType(mode_t mode) noexcept;

/// Where `path` leads if its last part is a symbolic link, whether or not that exists.
struct LinkEnd {
  std::filesystem::path path;
  /// Set if the links lead to one of this process's descriptors, as /dev/stdout does.
  std::optional<int> descriptor;
};
LinkEnd followLinks(std::filesystem::path path);

/// Opens `path` to read or write in order. One of this process's descriptors is shared rather than
/// reopened, so its position holds, and it may be a socket.
File openSequential(const std::filesystem::path& path, int flags);

}  // namespace poppack::detail
