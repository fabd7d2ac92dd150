#pragma once

#include "container/read/delta_decoder.hpp"
#include "io/input.hpp"
#include "support/fail.hpp"
#include "support/hashing.hpp"

// What both readers do to a chunk, so that both report a fault in the same words.
namespace poppack::detail {

struct ChunkPlace {
  std::uint64_t number = 0;
  std::uint64_t fileOffset = 0;

  std::string toString() const {
    return fmt::format("chunk {} (file offset {})", number, fileOffset);
  }
};

inline void checkChunk(const ChunkPlace& place, const Hash& found, const Chunk& chunk) {
  if (found != chunk.hash.value())
    fail(ErrorCode::Corrupt, "{} fails its checksum", place.toString());
}

/// Reads and checks a chunk's stored bytes, for which `out` has the size.
inline void readStoredChunk(const Source& source, const ChunkPlace& place, const Chunk& chunk,
                            MutableBytes out) {
  readAt(source, place.fileOffset, out);
  checkChunk(place, hash128(out), chunk);
}

/// Calls `visit(offset, hash, size)` for each chunk of `bytes`, which start where a chunk does.
void hashEachChunk(Bytes bytes, const auto& visit) {
  for (std::size_t offset = 0; offset < bytes.size(); offset += kChunkSize) {
    const Bytes chunk =
        bytes.subspan(offset, std::min<std::uint64_t>(kChunkSize, bytes.size() - offset));
    visit(offset, hash128(chunk), chunk.size());
  }
}

inline void decodeChunk(const ChunkPlace& place, DeltaDecoder& decoder, const StoredChunk& chunk,
                        MutableBytes out) {
  withContext([&] { return place.toString(); }, [&] { decoder.decode(chunk, out); });
}

}  // namespace poppack::detail
