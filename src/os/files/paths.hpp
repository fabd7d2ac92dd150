#pragma once

#include <filesystem>
#include <optional>
#include <string_view>
#include <vector>

#include "os/files/file_status.hpp"
#include "support/export.hpp"

// Files and directories by name. What gives false on failure leaves the cause in errno.
namespace poppack::os {

/// Throws Error(InvalidArgument), since the system would stop at the zero and use another file.
void refuseEmbeddedZero(const std::filesystem::path& path);

/// Where a path leads if its last part is a symbolic link, whether or not that place exists.
struct LinkEnd {
  std::filesystem::path path;
  /// Set if the links lead to one of this process's descriptors, as /dev/stdout does.
  std::optional<int> descriptor;
};
LinkEnd followLinks(std::filesystem::path path);

/// Empty if `path` is empty, or is relative while the working directory is gone.
POPPACK_SUPPORT std::filesystem::path absolutePath(const std::filesystem::path& path);

/// Absolute, and without links, "." or "..". Throws Error(Io) unless the file exists.
POPPACK_SUPPORT std::filesystem::path realPath(const std::filesystem::path& path);

/// Whether `name`, with "/" between its levels, is a relative path that means just what it says.
/// On Windows, "a\\b", "c:a", "a." and "nul.txt" do not. It may still have ".." as a level.
POPPACK_SUPPORT bool isOrdinaryName(std::string_view name) noexcept;

POPPACK_SUPPORT bool mayWrite(const std::filesystem::path& path) noexcept;

POPPACK_SUPPORT bool tryMakeDirectory(const std::filesystem::path& path,
                                      unsigned mode = 0777) noexcept;
/// Makes a directory and any missing parents, each with `mode`. Gives whether the directory was
/// missing. Throws Error(Io).
POPPACK_SUPPORT bool makeDirectories(const std::filesystem::path& path, unsigned mode = 0777);
/// Renames a file or a directory, within one file system. Throws Error(Io).
POPPACK_SUPPORT void moveEntry(const std::filesystem::path& from, const std::filesystem::path& to);
POPPACK_SUPPORT bool tryRemoveFile(const std::filesystem::path& path) noexcept;
/// Fails unless the directory is empty.
POPPACK_SUPPORT bool tryRemoveDirectory(const std::filesystem::path& path) noexcept;

struct Listing {
  std::vector<std::filesystem::path> paths;
  /// The errno that ended it early, or 0.
  int problem = 0;
};
/// In place of directory_iterator, which in libstdc++ ends the process if an allocation fails.
POPPACK_SUPPORT Listing listDirectory(const std::filesystem::path& directory);

/// Whether this process has the file mapped, or open for reading alone. False on Linux without
/// /proc. On Windows, only what Poppack opened counts.
bool isBeingReadHere(const FileId& file);

}  // namespace poppack::os
