#pragma once

#include "os/file.hpp"

// Files with an exact mode, whatever the umask. What gives false leaves the cause in errno.
namespace poppack::os {

POPPACK_API bool trySetMode(const std::filesystem::path& path, unsigned mode) noexcept;
POPPACK_API bool trySetMode(const File& file, unsigned mode) noexcept;

/// Puts a new file in place of whatever is at `path`, in one step and without a sync. It is private
/// until it has `mode`. Throws Error(Io).
POPPACK_API void publishWithMode(const std::filesystem::path& path, Bytes bytes, unsigned mode);
/// The same, with the owner and permissions of `old`, as far as this user may give them.
POPPACK_API void publishInPlaceOf(const std::filesystem::path& path, Bytes bytes,
                                  const FileStatus& old);

/// Whether its owner is the effective user.
POPPACK_API bool isOwnedByThisUser(const FileStatus& status) noexcept;

}  // namespace poppack::os
