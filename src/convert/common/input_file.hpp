#pragma once

#include <filesystem>
#include <functional>

#include "convert/common/regions.hpp"
#include "poppack/convert.hpp"

namespace poppack::convert {

/// What the user named, opened as by Input::open(). A file is refused if it changes.
Region openInput(const Input& in, const std::function<void(Bytes)>& checkStart = {});

/// Opens a shard, a part or another file beside the input.
using OpenCompanion = std::function<Region(const std::filesystem::path&)>;

/// From the file system, where it must be a regular file.
Region openCompanion(const std::filesystem::path& path);

/// Gives a function that has remote files read ahead, and leaves others as they are. The files
/// share one buffer, and so are for one thread at a time.
std::function<Region(const Region&)> readingAhead();

}  // namespace poppack::convert
