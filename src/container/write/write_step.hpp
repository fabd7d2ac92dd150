#pragma once

#include <functional>
#include <optional>

#include "format/segment_encoder.hpp"
#include "support/access.hpp"
#include "support/hashing.hpp"
#include "support/signing.hpp"

namespace poppack::detail {

class DeltaBase;

/// Fills `out` with a payload's bytes from `offset` on. Called from several threads at once.
using Fetch = std::function<void(std::uint64_t offset, MutableBytes out)>;

/// Fills `out` with the chunk at `offset`, and gives that chunk as it is stored, in `room`.
using FetchStored =
    std::function<EncodedChunk(std::uint64_t offset, MutableBytes out, Scratch& room)>;

/// A chunk as it is stored without compression. It is also hashed for `signer`, if there is one.
inline HashedChunk rawChunk(Bytes chunk, const Signer& signer) {
  const Hash hash = hash128(chunk);
  return {{Codec::Raw, chunk},
          static_cast<std::uint32_t>(chunk.size()),
          hash,
          hash,
          signer ? std::optional(Access::key(signer).hash(chunk)) : std::nullopt};
}

/// What is written at once: the start of a section, one chunk, and the end of a section, in this
/// order. Each part is optional.
struct WriteStep {
  struct Start {
    SectionRecord record;
    SectionInfo info;
  };
  /// How it is made sure that the bytes hashed are the bytes written. The caller's memory may
  /// change at any moment.
  enum class Guard {
    None,        ///< The chunk is in our own memory.
    CopyFirst,   ///< It is copied, and the copy is hashed and written.
    HashInSink,  ///< The same with the copy that the sink makes of a small chunk anyway.
    HashAgain,   ///< A user's Sink gets a large chunk where it lies, as it may know that memory.
  };

  std::optional<Start> start{};
  std::size_t chunkSize = 0;
  const std::byte* chunk = nullptr;  ///< If null, the chunk is fetched.
  std::uint64_t offset = 0;          ///< Of the chunk, in its payload.
  std::shared_ptr<DeltaBase> base{};
  const FetchStored* copied = nullptr;  ///< Set for a chunk that is not encoded anew.
  const Chunk* original = nullptr;      ///< Of such a chunk, in its own index.
  bool compress = false;
  bool isCross = false;      ///< Whether the chunk may have a parent, or be one.
  std::uint32_t number = 0;  ///< Of the chunk, in its segment.
  std::uint32_t round = 0;   ///< See CrossEncoder::Job.
  Filter filter = Filter::None;
  Guard guard = Guard::None;
  bool ends = false;

  /// `out` has the chunk's size.
  void copyChunk(const Fetch& fetch, MutableBytes out) const {
    if (chunk == nullptr) fetch(offset, out);
    if (chunk != nullptr) copyBytes({chunk, chunkSize}, out.data());
  }
};

}  // namespace poppack::detail
