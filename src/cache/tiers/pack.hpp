#pragma once

#include <span>

#include "cache/common/entry_collection.hpp"

namespace poppack::cache::detail {

/// Throws if `input` is not a pack.
std::shared_ptr<const EntryCollection> openPack(const Input& input, const Trust& trust = {});

/// Writes a pack of entries as they are.
class PackWriter {
 public:
  /// `entries` are all that may be added.
  PackWriter(const Output& output, WriterOptions options, std::span<const ListedEntry> entries);

  /// Unless the options choose, it is compressed as `listed` was.
  void add(const ListedEntry& listed, const View& file);
  void close() { writer_.close(); }
  void abandon() noexcept { writer_.abandon(); }

 private:
  std::optional<Compression> compression_;
  Writer writer_;
};

}  // namespace poppack::cache::detail
