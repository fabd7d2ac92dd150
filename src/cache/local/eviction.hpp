#pragma once

#include "cache/local/directory.hpp"
#include "poppack/cache_upkeep.hpp"

namespace poppack::cache::detail {

/// Books a new entry of `size` bytes, and sweeps if the directory may now be over a cap.
void accountForStore(const Directory& directory, const CacheOptions& options, std::uint64_t size);

/// Lists the directory, and removes the least recently used entries until it is within its caps,
/// and whatever dead processes left.
Removed sweep(const Directory& directory, const CacheOptions& options);

/// Removes files, and goes on past those that will not go.
class Remover {
 public:
  /// Whether it is gone.
  bool remove(const fs::path& path);
  bool removeEntry(const Directory& directory, const ListedEntry& entry);
  /// The locks that nobody holds, and the temporary files that nobody has written lately.
  void removeLeftovers(const Directory& directory, const Inventory& inventory);

  /// The entries that it removed. Throws the first failure, if there was one.
  Removed finish() const;

 private:
  Removed removed_;
  std::optional<Error> failure_;
};

}  // namespace poppack::cache::detail
