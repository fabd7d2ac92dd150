#pragma once

#include <list>
#include <map>
#include <optional>

#include "codec/delta_chunk.hpp"
#include "container/read/bases.hpp"
#include "container/read/chain_decoder.hpp"

namespace poppack::detail {

/// A chunk's checked bytes, and where the others are that its codec may need.
struct StoredChunk {
  EncodedChunk encoded;
  Filter filter;
  const Bases* bases;               ///< Null unless its segment is a delta.
  std::optional<ChainEnd> chain{};  ///< Set if its segment is cross-compressed.
};

/// `chunk` is in the index of `segment`, which must outlive the result.
ChainEnd chainEndOf(const Segment& segment, const Chunk& chunk);
StoredChunk storedChunkOf(const Segment& segment, const Chunk& chunk, Filter filter, Bytes stored);

/// Decodes chunks of any codec, and reads the bases and parents that some of them need. For one
/// thread at a time. All that it is given by reference must outlive it.
class DeltaDecoder {
 public:
  explicit DeltaDecoder(KeptChunks& kept) : shared_(&kept), chains_(kept) {}

  /// Throws Error(MissingBase), or Error(Corrupt), which says if it is a base or a parent that is
  /// damaged.
  void decode(const StoredChunk& chunk, MutableBytes out);

  /// Fills `out` with the checked bytes of a window in the payload with the digest `base`.
  void readWindow(const Bases& bases, const Hash& base, const Window& window, MutableBytes out);

 private:
  // A payload that is a base. The last three fields are of it and its own bases together.
  struct Base {
    Section section;
    const Base* next;  // Its own base, if it has one.
    std::uint64_t chunks;
    std::uint64_t largestSize;
    bool hasWindows;  // Whether a chunk may need more than the same chunk of its base.
  };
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

  void start(const Bases* bases);
  void decodeAt(std::size_t depth, const StoredChunk& stored, MutableBytes out);
  const Base& baseWith(const Hash& digest);
  void gather(std::size_t depth, const Base& base, const Window& window, RawChunks raw,
              MutableBytes out);
  void gatherOrRebuild(const Base& base, const Window& window, RawChunks raw, MutableBytes out);
  View rebuild(const Base& base);
  void gatherChunks(std::size_t depth, const Section& base, const Window& window, RawChunks raw,
                    MutableBytes out);
  void countLoad();
  void loadChunk(std::size_t depth, const Section& base, std::uint64_t number, MutableBytes out);
  Bytes keptChunk(std::size_t depth, const Section& base, std::uint64_t number);
  Level& levelAt(std::size_t depth);

  KeptChunks* shared_;
  ChunkDecoder decoder_;
  ChainDecoder chains_;
  const Bases* bases_ = nullptr;  // Of the current call, as are the next three.
  std::size_t chunksLoaded_ = 0;
  std::optional<std::uint64_t> loadsBeforeRebuild_;
  std::pair<const Base*, Bytes> rebuilt_;  // During rebuild(), the payload that it made last.
  std::shared_ptr<KeptChunks::WholeBase> whole_;
  std::map<std::pair<const Bases*, Hash>, Base> found_;
  std::vector<std::unique_ptr<Level>> levels_;
  std::list<KeptChunk> kept_;  // The one that was used last comes first.
};

}  // namespace poppack::detail
