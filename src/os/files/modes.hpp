#pragma once

#include "os/files/file.hpp"
#include "support/export.hpp"

// Files with an exact mode, whatever the umask. What gives false leaves the cause in errno.
namespace poppack::os {

POPPACK_SUPPORT bool trySetMode(const std::filesystem::path& path, unsigned mode) noexcept;
POPPACK_SUPPORT bool trySetMode(const File& file, unsigned mode) noexcept;

/// Puts a new file in place of whatever is at `path`, in one step and without a sync. It is private
/// until it has `mode`. Throws Error(Io).
POPPACK_SUPPORT void publishWithMode(const std::filesystem::path& path, Bytes bytes, unsigned mode);
/// The same, with the owner and permissions of `old`, as far as this user may give them.
POPPACK_SUPPORT void publishInPlaceOf(const std::filesystem::path& path, Bytes bytes,
                                      const FileStatus& old);

/// Whether its owner is the effective user.
POPPACK_SUPPORT bool isOwnedByThisUser(const FileStatus& status) noexcept;

}  // namespace poppack::os
