#pragma once

#include <cstdint>

#include "codec/zstd_frame.hpp"
#include "poppack/tensor_info.hpp"

namespace poppack::detail {

/// How one chunk is stored. A file may hold other values.
enum class Codec : std::uint8_t { Raw = 0, Zstd = 1, Planes = 2 };

/// How Codec::Planes cuts a section's chunks. A file may hold other values.
enum class Filter : std::uint8_t { None = 0, Float16 = 1, Float32 = 2, Float64 = 3 };

struct EncodedChunk {
  Codec codec = Codec::Raw;
  Bytes stored;
};

Filter filterFor(const ElementType& type) noexcept;

/// Throws Error(Unsupported) unless this release can decode such a chunk.
void checkDecodable(Filter filter, Codec codec);

/// For one thread at a time.
class ChunkEncoder {
 public:
  /// Compresses `chunk` into `scratch`, or gives it back raw where that does not help.
  EncodedChunk encode(Bytes chunk, Filter filter, int level, Scratch& scratch);

 private:
  Bytes encodePlanes(Bytes chunk, std::size_t width, Scratch& scratch);
  bool mayBeatPlanes(Bytes chunk, std::size_t planesSize, int level);

  ZstdEncoder zstd_;
  Scratch planes_;
  Scratch trial_;
};

/// For one thread at a time.
class ChunkDecoder {
 public:
  /// Throws Error(Corrupt) unless `chunk` decodes to exactly `out`.
  void decode(const EncodedChunk& chunk, Filter filter, MutableBytes out);

 private:
  void decodePlanes(Bytes stored, std::size_t width, MutableBytes out);

  ZstdDecoder zstd_;
  Scratch planes_;
};

}  // namespace poppack::detail
