#pragma once

#include "cache/common/entry_collection.hpp"

namespace poppack::cache::detail {

/// Throws if `input` is not a pack.
std::shared_ptr<const EntryCollection> openPack(const Input& input, const Trust& trust = {});

/// Writes a pack of entries as they are.
class PackWriter {
 public:
  PackWriter(const Output& output, WriterOptions options);

  void add(const Hash& id, const View& file);
  void close() { writer_.close(); }
  void abandon() noexcept { writer_.abandon(); }

 private:
  Writer writer_;
};

}  // namespace poppack::cache::detail
