#pragma once

#include <filesystem>

#include "convert/common/progress.hpp"
#include "convert/common/region.hpp"

namespace poppack::convert {

/// What the user named. A pipe is copied to a SpillBuffer, unless its start is in no known format.
Region openInput(const std::filesystem::path& path, Progress& progress);

/// A shard or a part, which must be a regular file.
Region openCompanion(const std::filesystem::path& path);

}  // namespace poppack::convert
