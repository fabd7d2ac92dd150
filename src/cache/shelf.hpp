#pragma once

#include <chrono>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "poppack/cache.hpp"

namespace poppack::cache::detail {

struct Shelved {
  Hash id;
  std::uint64_t size = 0;
  std::optional<std::chrono::system_clock::time_point> lastUsed{};
};

/// A directory or a pack, as something to read entries from. Safe to share among threads.
class Shelf {
 public:
  virtual ~Shelf() = default;

  /// What errors call the entry. Safe to print.
  virtual std::string nameOf(const Hash& id) const = 0;
  /// The entry's file, unchecked, or nothing.
  virtual std::optional<View> read(const Hash& id) const = 0;
  /// In order of id.
  virtual std::vector<Shelved> list() const = 0;
  /// Whether a trusted signature covers all its entries, which then need none of their own.
  virtual bool isSigned() const { return false; }
};

using Shelves = std::vector<std::shared_ptr<const Shelf>>;

/// The id that `text` is the name of, if any.
std::optional<Hash> parseId(std::string_view text);

/// Throws if `input` is not a pack.
std::shared_ptr<const Shelf> openPack(const Input& input, const Trust& trust = {});

/// A pack if `place` is a file, and otherwise a cache directory. Throws if there is neither.
std::shared_ptr<const Shelf> openShelf(const std::filesystem::path& place, const Trust& trust = {});

/// What a cache reads after its own directory: its packs, then each place on its search path, and
/// the packs directly within such a place. What cannot be opened goes to `complain`.
Shelves openReadOnlyTiers(const CacheOptions& options, const Trust& trust,
                          const std::function<void(const std::string&)>& complain);

}  // namespace poppack::cache::detail
