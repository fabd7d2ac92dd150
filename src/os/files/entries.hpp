#pragma once

#include <filesystem>

#include "support/export.hpp"

// Entries of directories. These throw Error(Io) with the cause alone.
namespace poppack::os {

/// Absolute, and without links, "." or "..". The file must exist.
POPPACK_SUPPORT std::filesystem::path realPath(const std::filesystem::path& path);

/// Renames a file or a directory, within one file system.
POPPACK_SUPPORT void moveEntry(const std::filesystem::path& from, const std::filesystem::path& to);

}  // namespace poppack::os
