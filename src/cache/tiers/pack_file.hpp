#pragma once

#include "cache/common/entry_collection.hpp"

namespace poppack::cache::detail {

/// openPack() for a path. Only a few packs of the process keep their files open. The others open
/// theirs for each hit, so any number of packs leaves the program its descriptors.
std::shared_ptr<const EntryCollection> openPackFile(const std::filesystem::path& path,
                                                    const Trust& trust);

}  // namespace poppack::cache::detail
