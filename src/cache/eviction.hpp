#pragma once

#include "cache/directory.hpp"
#include "poppack/cache_upkeep.hpp"

namespace poppack::cache::detail {

/// Books a new entry of `size` bytes, and sweeps if the directory may now be over a cap.
void accountForStore(const Directory& directory, const CacheOptions& options, std::uint64_t size);

/// Lists the directory, and removes the least recently used entries until it is within its caps,
/// and whatever dead processes left.
Removed sweep(const Directory& directory, const CacheOptions& options);

/// Whether `path` was there. Throws if it cannot be removed.
bool removeFile(const fs::path& path);

/// Removes the locks that nobody holds, and the temporary files that nobody has written lately.
void removeDebris(const Inventory& inventory);

}  // namespace poppack::cache::detail
