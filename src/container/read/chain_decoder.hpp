#pragma once

#include <array>

#include "codec/chunk_codec.hpp"
#include "container/read/kept_chunks.hpp"
#include "format/chain.hpp"

namespace poppack::detail {

/// A chunk of a cross-compressed segment, with all that is needed to find its parents.
struct ChainEnd {
  const IndexTables* tables;  ///< They list the segment at least up to this chunk.
  const Limits* limits;
  const Source* source;  ///< Null if the stored bytes are among the KeptChunks alone.
  std::uint64_t segmentStart;
  std::uint32_t number;

  KeptChunks::Place placeOf(std::uint32_t chunk) const {
    return {source, segmentStart + tables->chunks[chunk].offset};
  }
};

/// Decodes chunks that may be in chains. An error names the parent that is at fault. For one thread
/// at a time.
class ChainDecoder {
 public:
  /// `kept` must outlive this.
  explicit ChainDecoder(KeptChunks& kept) : kept_(&kept) {}

  /// `stored` are the chunk's bytes, which have been checked.
  void decode(const ChainEnd& end, Bytes stored, MutableBytes out);
  /// Reads the chunk too. Unless decoded chunks are kept, the result lasts until the next call.
  View load(const ChainEnd& end) { return loadFirst(end, chainOf(*end.tables, end.number)); }

 private:
  View loadFirst(const ChainEnd& end, std::span<const Link> chain);
  View decodeLink(const ChainEnd& end, const Link& link, Bytes stored, Bytes parent);

  KeptChunks* kept_;
  ChunkDecoder decoder_;
  Scratch stored_;
  std::array<Scratch, 2> unkept_;  // A chunk and its parent, in turns.
};

}  // namespace poppack::detail
