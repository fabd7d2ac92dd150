#pragma once

#include <filesystem>

#include "os/files/file.hpp"

namespace poppack::os {

/// Gives `file` the owner, group, mode and access list of the file at `path`, which `old`
/// describes. What this user cannot keep is narrowed, so that no one gains access. False if any
/// permission was not kept.
bool tryCopyPermissions(const std::filesystem::path& path, const FileStatus& old, const File& file);

}  // namespace poppack::os
