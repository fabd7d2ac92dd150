#pragma once

#include <list>
#include <map>

#include "codec/delta_chunk.hpp"
#include "container/read/bases.hpp"

namespace poppack::detail {

/// Decodes chunks of any codec, and reads the bases that some of them need. For one thread at a
/// time. The Bases that it is given must outlive it.
class DeltaDecoder {
 public:
  /// `bases` may be null unless the codec needs a base. Throws Error(MissingBase), or
  /// Error(Corrupt), which says if it is the base that is damaged.
  void decode(const EncodedChunk& chunk, Filter filter, const Bases* bases, MutableBytes out);

  /// Fills `out` with the checked bytes of a window in the payload with the digest `base`.
  void readWindow(const Bases& bases, const Hash& base, const Window& window, MutableBytes out);

 private:
  // A chain of deltas is followed by recursion, with one of these for each depth.
  struct Level {
    Scratch stored;
    Scratch window;
  };
  struct KeptChunk {
    const Chunk* chunk;
    Buffer decoded;
  };
  enum class RawChunks { Checked, Unchecked };

  void decodeAt(std::size_t depth, const EncodedChunk& chunk, Filter filter, MutableBytes out);
  const Section& baseWith(const Hash& digest);
  void gather(std::size_t depth, const Section& base, const Window& window, RawChunks raw,
              MutableBytes out);
  void loadChunk(std::size_t depth, const Section& base, std::uint64_t number, MutableBytes out);
  Bytes keptChunk(std::size_t depth, const Section& base, std::uint64_t number);
  Level& levelAt(std::size_t depth);

  ChunkDecoder decoder_;
  const Bases* bases_ = nullptr;  // Of the current call, as is the next.
  std::size_t chunksLoaded_ = 0;
  std::map<std::pair<const Bases*, Hash>, Section> found_;
  std::vector<std::unique_ptr<Level>> levels_;
  std::list<KeptChunk> kept_;  // The one that was used last comes first.
};

}  // namespace poppack::detail
