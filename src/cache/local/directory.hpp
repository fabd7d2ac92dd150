#pragma once

#include "cache/common/entry_collection.hpp"
#include "cache/local/files.hpp"

namespace poppack::cache::detail {

/// What a walk over a cache directory found of the cache's own making.
struct Inventory {
  std::vector<ListedEntry> entries;  ///< In order of id.
  std::vector<ListedEntry> keyRecords;
  std::vector<fs::path> locks;
  std::vector<fs::path> temporaries;
  std::vector<fs::path> shards;
};

/// Knows where things lie in a cache directory: see spec/cache.md. It holds nothing open, since
/// anyone may remove any of it at any time.
class Directory final : public EntryCollection {
 public:
  explicit Directory(const fs::path& directory) : root_(directory / "poppack-v1") {}

  std::string name() const override { return poppack::detail::quote(root_.parent_path().native()); }
  std::string nameOf(const Hash& id) const override {
    return poppack::detail::quote(entryPath(id).native());
  }
  std::optional<View> read(const Hash& id) const override;
  std::vector<ListedEntry> list() const override { return inventory().entries; }

  const fs::path& root() const noexcept { return root_; }
  fs::path entryPath(const Hash& id) const { return shardOf(id) / (id.toHex() + ".pop"); }
  fs::path keyRecordPath(const Hash& id) const { return shardOf(id) / (id.toHex() + ".key"); }
  fs::path lockPath(const Hash& id) const { return shardOf(id) / (id.toHex() + ".lock"); }
  fs::path ledgerPath() const { return root_ / "ledger"; }
  fs::path extraHitsPath() const { return root_ / "hits"; }
  fs::path tagPath() const { return root_ / "CACHEDIR.TAG"; }
  fs::path missPath(std::uint64_t slot) const { return root_ / ("miss-" + std::to_string(slot)); }

  /// Private, unless the directory was set up for a group.
  unsigned folderMode() const;
  unsigned fileMode() const { return folderMode() & 0666; }
  /// Takes from the root whatever access folderMode() does not give, and says whether it took any.
  bool restrictRoot() const;

  /// Makes the root if it is missing, and says whether it was.
  bool makeRoot() const;
  /// Marks the root as a cache, unless it is marked.
  void tag() const;
  void makeShard(const Hash& id) const;

  /// Puts `file` in place, whole or not at all. Its shard must be there.
  void write(const Hash& id, Bytes file) const;
  /// The same for an entry that is there, which keeps its owner and permissions.
  void rewrite(const Hash& id, Bytes file) const;
  /// Makes it the most recently used.
  void touch(const Hash& id) const;

  Inventory inventory() const;

 private:
  fs::path shardOf(const Hash& id) const { return root_ / id.toHex().substr(0, 2); }

  fs::path root_;
};

}  // namespace poppack::cache::detail
