#pragma once

#include "codec/zstd_frame.hpp"

// The body of Codec::Changes: which words of a chunk differ from the base's, and their XOR with it.
// The work of decoding grows with the number of changes, and not with the size of the chunk.
namespace poppack::detail {

/// For one thread at a time.
class ChangeEncoder {
 public:
  /// `width` is 1, 2, 4 or 8, and divides the size of both. The result is empty if they are equal,
  /// and lasts until the next call.
  Bytes encode(Bytes base, Bytes chunk, std::size_t width, ZstdEncoder& zstd);

 private:
  Scratch planes_;
  Scratch trial_;
  Scratch body_;
};

/// Turns `words` from the base's bytes into the chunk's. Throws Error(Corrupt) for a bad `body`.
void applyChanges(Bytes body, MutableBytes words, ZstdDecoder& zstd, Scratch& scratch);

}  // namespace poppack::detail
