#pragma once

#include <vector>

#include "format/index.hpp"

namespace poppack::detail {

/// Builds a segment's index from its records, as they are written or as they are read.
class IndexBuilder {
 public:
  /// `attributes` are the segment's, encoded.
  IndexBuilder(Bytes attributes, const Limits& limits);

  void beginSection(const SectionRecord& record, std::uint64_t offset, const SectionInfo& info);
  void addChunk(const Chunk& chunk, std::uint64_t decodedSize);
  void endSection(const EndRecord& end);

  std::span<const Entry> entries() const noexcept { return entries_; }
  /// What has been added so far, without keys and programs. Valid until more is added.
  IndexTables tablesSoFar() const { return {entries_, chunks_, {}, descriptors_, attributes_, {}}; }
  /// A copy, so it outlives the builder.
  SectionInfo describe(std::uint32_t section) const;

  /// The tables, which point into this builder. No section may follow.
  IndexTables finish(ProgramHashes programs);
  /// The running hash of the attributes and of each descriptor and digest.
  Hash contentHash() const noexcept { return contentHash_; }

 private:
  Bytes descriptorOf(const Entry& entry) const;
  void checkSize() const;

  Limits limits_;
  std::vector<std::byte> attributes_;
  std::vector<Entry> entries_;
  std::vector<Chunk> chunks_;
  std::vector<Key> keys_;
  std::vector<std::byte> descriptors_;
  Hash contentHash_;
};

}  // namespace poppack::detail
