#pragma once

#include <cstdint>

#include "codec/delta_chunk.hpp"
#include "codec/word_changes.hpp"
#include "poppack/tensor_info.hpp"

namespace poppack::detail {

/// How one chunk is stored. A file may hold other values.
enum class Codec : std::uint8_t {
  Raw = 0,
  Zstd = 1,
  Planes = 2,
  Changes = 3,
  Prefix = 4,
  Parent = 5
};

/// Whether the stored bytes are a DeltaChunk.
constexpr bool needsBase(Codec codec) { return codec == Codec::Changes || codec == Codec::Prefix; }

/// How Codec::Planes cuts a section's chunks. A file may hold other values.
enum class Filter : std::uint8_t { None = 0, Float16 = 1, Float32 = 2, Float64 = 3 };

struct EncodedChunk {
  Codec codec = Codec::Raw;
  Bytes stored;
  std::uint16_t distance = 0;  ///< With Codec::Parent, how many chunks earlier its parent is.
};

/// The feature bits of a segment whose chunks may need a base, and of one where they may have
/// parents.
inline constexpr std::uint64_t kDeltaFeature = 1 << 1;
inline constexpr std::uint64_t kCrossFeature = 1 << 2;

Filter filterFor(const ElementType& type) noexcept;

/// Throws Error(Unsupported) unless this release can decode such a chunk in a segment that has
/// these feature bits.
void checkDecodable(Filter filter, Codec codec, std::uint64_t features);

/// For one thread at a time.
class ChunkEncoder {
 public:
  /// Compresses `chunk` into `scratch`, or gives it back raw where that does not help.
  EncodedChunk encode(Bytes chunk, Filter filter, int level, Scratch& scratch);

  // These give the body of a DeltaChunk. Each lasts until the next call of the same method.
  Bytes encodeChanges(Bytes window, Bytes chunk, std::size_t width) {
    return changes_.encode(window, chunk, width, zstd_);
  }
  Bytes encodeAfter(Bytes window, Bytes chunk, int level) {
    return zstd_.compressAfter(window, chunk, level, afterWindow_);
  }

 private:
  Bytes encodePlanes(Bytes chunk, std::size_t width, Scratch& scratch);
  bool mayBeatPlanes(Bytes chunk, std::size_t planesSize, int level);

  ZstdEncoder zstd_;
  Scratch planes_;
  Scratch trial_;
  ChangeEncoder changes_;
  Scratch afterWindow_;
};

/// For one thread at a time.
class ChunkDecoder {
 public:
  /// Throws Error(Corrupt) unless `chunk` decodes to exactly `out`. It must need no other.
  void decode(const EncodedChunk& chunk, Filter filter, MutableBytes out);
  /// The same for a chunk of a chain. `parent` is empty for the root.
  void decodeAfter(Bytes parent, const EncodedChunk& chunk, MutableBytes out);
  /// The same for one that needs a base, and must also give the hash that it states. `window` has
  /// the bytes of its window, and for Codec::Changes is `out` itself.
  void decodeDelta(Codec codec, const DeltaChunk& delta, Bytes window, MutableBytes out);

 private:
  void decodePlanes(Bytes stored, std::size_t width, MutableBytes out);

  ZstdDecoder zstd_;
  Scratch planes_;
};

}  // namespace poppack::detail
