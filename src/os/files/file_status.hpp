#pragma once

#include <chrono>
#include <compare>
#include <cstdint>
#include <filesystem>
#include <optional>

#include "support/export.hpp"

namespace poppack::os {

enum class FileType { Regular, Directory, Link, Pipe, Socket, Device };

/// Such as "a directory".
POPPACK_SUPPORT const char* describe(FileType type) noexcept;

/// Equal for all the names and descriptors of one file.
struct FileId {
  std::uint64_t device = 0;
  std::uint64_t inode = 0;

  friend auto operator<=>(const FileId&, const FileId&) = default;
};

struct FileStatus {
  FileType type;
  FileId id;
  std::uint64_t size;
  std::chrono::sys_time<std::chrono::nanoseconds>
      modified;  // libc++'s clock has only microseconds.
  unsigned mode;
  unsigned owner;
  unsigned group;

  /// Whether both describe one file that nobody wrote to in between, as far as its time shows.
  bool isSameVersion(const FileStatus& other) const noexcept {
    return id == other.id && size == other.size && modified == other.modified;
  }
};

// These give nothing if the file cannot be examined, and leave the cause in errno.

/// Follows symbolic links.
POPPACK_SUPPORT std::optional<FileStatus> statusOf(const std::filesystem::path& path) noexcept;
/// Describes a symbolic link itself.
POPPACK_SUPPORT std::optional<FileStatus> linkStatusOf(const std::filesystem::path& path) noexcept;
std::optional<FileStatus> descriptorStatus(int descriptor) noexcept;

/// Throws Error(Io), which names `path`, if there is no telling.
POPPACK_SUPPORT bool exists(const std::filesystem::path& path);

inline bool hasType(const std::filesystem::path& path, FileType type) noexcept {
  const std::optional<FileStatus> status = statusOf(path);
  return status && status->type == type;
}

inline bool leadsTo(const std::filesystem::path& path, const FileId& id) noexcept {
  const std::optional<FileStatus> status = statusOf(path);
  return status && status->id == id;
}

/// Whether the file is in /proc or /sys, whose files claim a size that is not that of their bytes.
bool isKernelFile(const std::filesystem::path& path) noexcept;

}  // namespace poppack::os
