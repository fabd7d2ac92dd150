#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "poppack/cache.hpp"

// What `popcache` does. Unlike a Cache's own calls, these throw Error when they fail. All are safe
// while the cache is in use.
namespace poppack::cache {

/// Of a cache's directory, since it was last cleared.
struct Stats {
  std::uint64_t hits = 0;
  std::uint64_t misses = 0;
  std::uint64_t uncacheable = 0;  ///< See Shortfall.
  std::uint64_t incomplete = 0;
  std::uint64_t entries = 0;
  std::uint64_t bytes = 0;  ///< Of the entries' files.
};
POPPACK_API Stats stats(const Cache& cache);

struct Removed {
  std::uint64_t entries = 0;
  std::uint64_t bytes = 0;
};
/// Brings the directory within its caps, and removes what dead processes left. Storing does too.
POPPACK_API Removed prune(const Cache& cache);
/// Removes all that a cache made in the directory, and nothing else.
POPPACK_API Removed clear(const Cache& cache);

struct EntryInfo {
  Hash id{};
  std::uint64_t size = 0;
  /// Not known in a pack.
  std::optional<std::chrono::system_clock::time_point> lastUsed{};
  std::string version{};
  Key key{};
  /// If it is damaged, how. Its version and key are then empty.
  std::string damage{};
};
/// Checks every byte of each entry of a cache directory or a pack, in order of id.
POPPACK_API void forEachEntry(const std::filesystem::path& place,
                              const std::function<void(const EntryInfo&)>& visit);

/// Makes a pack of the entries of these directories and packs, and gives their number. Of two with
/// one key it takes the first. Damaged ones are left out, each with a warning to the log callback.
/// Throws Error(NotFound), and writes nothing, if that leaves none.
POPPACK_API std::uint64_t writePack(std::span<const std::filesystem::path> places,
                                    const Output& output, const WriterOptions& options = {});

/// A field in which two keys differ, with its values as text for people.
struct Difference {
  std::string field;  ///< A map's fields are named as "map.field".
  std::string wanted;
  std::string found;
};

struct Miss {
  Hash id{};
  std::chrono::system_clock::time_point time{};
  std::string reason{};
  /// The entry, in any directory or pack, whose key is nearest. Only if the key itself had none.
  std::optional<Hash> nearest{};
  std::vector<Difference> differences{};
};
/// The latest misses and shortfalls, the newest first. A directory remembers 32.
POPPACK_API std::vector<Miss> explainMisses(const Cache& cache);

}  // namespace poppack::cache
