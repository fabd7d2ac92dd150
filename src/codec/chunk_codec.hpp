#pragma once

#include <cstdint>
#include <memory>

#include "base/memory.hpp"

struct ZSTD_CCtx_s;
struct ZSTD_DCtx_s;

namespace poppack::detail {

/// How one chunk is stored. A file may hold other values.
enum class Codec : std::uint8_t { Raw = 0, Zstd = 1 };

/// What was done to a section's chunks before their codec. A file may hold other values.
enum class Filter : std::uint8_t { None = 0 };

struct EncodedChunk {
  Codec codec = Codec::Raw;
  Bytes stored;
};

/// Throws Error(InvalidArgument) unless zstd has this level.
void checkLevel(int level);

/// Throws Error(Unsupported) unless this release can decode such a chunk.
void checkDecodable(Filter filter, Codec codec);

/// For one thread at a time.
class ChunkEncoder {
 public:
  /// Compresses `chunk` into `scratch`, or gives it back raw where that does not help.
  EncodedChunk encode(Bytes chunk, int level, Scratch& scratch);

 private:
  std::shared_ptr<ZSTD_CCtx_s> context_;
};

/// For one thread at a time.
class ChunkDecoder {
 public:
  /// Throws Error(Corrupt) unless `chunk` decodes to exactly `out`.
  void decode(const EncodedChunk& chunk, MutableBytes out);

 private:
  std::shared_ptr<ZSTD_DCtx_s> context_;
};

}  // namespace poppack::detail
