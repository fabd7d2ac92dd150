#pragma once

#include <filesystem>

#include "os/files/file.hpp"
#include "support/export.hpp"

// Who may use a file, whatever the umask. What gives false leaves the cause in errno.
namespace poppack::os {

POPPACK_SUPPORT bool trySetMode(const std::filesystem::path& path, unsigned mode) noexcept;
POPPACK_SUPPORT bool trySetMode(const File& file, unsigned mode) noexcept;

/// Whether its owner is the effective user.
POPPACK_SUPPORT bool isOwnedByThisUser(const FileStatus& status) noexcept;

/// Gives `file`, which is private so far, the owner, group, mode and access list of the file at
/// `path`, which `old` describes. What this user cannot keep is narrowed, with a warning, so that
/// no one gains access.
void copyPermissions(const std::filesystem::path& path, const FileStatus& old, const File& file);

/// Puts a new file in place of whatever is at `path`, in one step and without a sync. It is private
/// until it has `mode`. Throws Error(Io).
POPPACK_SUPPORT void publishWithMode(const std::filesystem::path& path, Bytes bytes, unsigned mode);
/// The same, with copyPermissions().
POPPACK_SUPPORT void publishInPlaceOf(const std::filesystem::path& path, Bytes bytes,
                                      const FileStatus& old);

}  // namespace poppack::os
