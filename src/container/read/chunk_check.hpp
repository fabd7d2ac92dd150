#pragma once

#include "base/fail.hpp"
#include "base/hashing.hpp"
#include "format/index.hpp"

// What both readers do to a chunk, so that both report a fault in the same words.
namespace poppack::detail {

struct ChunkPlace {
  std::uint64_t number = 0;
  std::uint64_t fileOffset = 0;

  std::string toString() const {
    return concat("chunk ", number, " (file offset ", fileOffset, ")");
  }
};

inline void checkChunk(const ChunkPlace& place, const Hash& found, const Chunk& chunk) {
  if (found != chunk.hash.value())
    fail(ErrorCode::Corrupt, place.toString(), " fails its checksum");
}

/// Calls `visit(offset, hash, size)` for each chunk of `bytes`, which start where a chunk does.
void hashEachChunk(Bytes bytes, const auto& visit) {
  for (std::size_t offset = 0; offset < bytes.size(); offset += kChunkSize) {
    const Bytes chunk = bytes.subspan(offset, std::min(kChunkSize, bytes.size() - offset));
    visit(offset, hash128(chunk), chunk.size());
  }
}

inline void decodeChunk(const ChunkPlace& place, ChunkDecoder& decoder, const EncodedChunk& chunk,
                        Filter filter, MutableBytes out) {
  withContext([&] { return place.toString(); }, [&] { decoder.decode(chunk, filter, out); });
}

}  // namespace poppack::detail
