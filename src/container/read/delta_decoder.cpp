#include "container/read/delta_decoder.hpp"

#include <algorithm>

#include "container/read/chunk_check.hpp"
#include "support/access.hpp"
#include "support/call_context.hpp"

namespace poppack::detail {
namespace {

// Windows of neighbouring chunks overlap, so chunks of which only a part was wanted are kept.
constexpr std::size_t kMostChunksKept = 48;
// Each window spans many chunks, so along a chain of deltas of code the work multiplies.
constexpr std::size_t kMostChunksForOne = 4096;

}  // namespace

void DeltaDecoder::decode(const EncodedChunk& chunk, Filter filter, const Bases* bases,
                          MutableBytes out) {
  bases_ = bases;
  chunksLoaded_ = 0;
  decodeAt(0, chunk, filter, out);
}

void DeltaDecoder::readWindow(const Bases& bases, const Hash& base, const Window& window,
                              MutableBytes out) {
  bases_ = &bases;
  chunksLoaded_ = 0;
  gather(1, baseWith(base), window, RawChunks::Checked, out);
}

void DeltaDecoder::decodeAt(std::size_t depth, const EncodedChunk& chunk, Filter filter,
                            MutableBytes out) {
  if (!needsBase(chunk.codec)) return decoder_.decode(chunk, filter, out);
  const DeltaChunk delta = DeltaChunk::parse(chunk.stored);
  const Section& base = baseWith(delta.base);
  const std::size_t size = sizeOf(delta.window);
  require(chunk.codec != Codec::Changes || size == out.size(), "has changes to {} bytes, not {}",
          size, out.size());
  const MutableBytes window = chunk.codec == Codec::Changes
                                  ? out
                                  : levelAt(depth).window.get(alignUp(size, kHugePage)).first(size);
  // The hash of the result finds any damage in the window, so that is checked only to name it.
  gather(depth + 1, base, delta.window, RawChunks::Unchecked, window);
  try {
    decoder_.decodeDelta(chunk.codec, delta, window, out);
  } catch (const Error&) {
    gather(depth + 1, base, delta.window, RawChunks::Checked, window);
    throw;
  }
}

const Section& DeltaDecoder::baseWith(const Hash& digest) {
  const auto known = found_.find({bases_, digest});
  if (known != found_.end()) return known->second;
  return found_.emplace(std::pair(bases_, digest), bases_->find(digest)).first->second;
}

void DeltaDecoder::gather(std::size_t depth, const Section& base, const Window& window,
                          RawChunks raw, MutableBytes out) {
  require(window.back().end() <= base.size(), "has a window past the end of its base");
  const Segment& segment = *Access::segment(base);
  checkLimit(depth, segment.options->limits.maxDeltaChain, "the number of deltas in a row",
             "maxDeltaChain");
  const std::span<const Chunk> chunks = segment.index.chunksOf(Access::number(base));
  const Filter filter = segment.index.payloadOwner(Access::number(base)).filter;
  std::vector<ReadRequest> unchecked;
  const auto gatherPart = [&](std::uint64_t offset, MutableBytes part) {
    const std::uint64_t number = offset / kChunkSize;
    checkDecodable(filter, chunks[number].codec, segment.isDelta());
    if (chunks[number].codec == Codec::Raw && raw == RawChunks::Unchecked) {
      unchecked.push_back({segment.start + chunks[number].offset + offset % kChunkSize, part});
    } else if (part.size() == decodedChunkSize(base.size(), number)) {
      loadChunk(depth, base, number, part);
    } else {
      const Bytes whole = keptChunk(depth, base, number);
      copyBytes(whole.subspan(offset % kChunkSize, part.size()), part.data());
    }
  };
  const auto context = [&] {
    return fmt::format("its base, with the digest {}: {}", base.digest(), contextOf(base));
  };
  withContext(context, [&] {
    for (const WindowRange& range : window) {
      for (std::uint64_t at = range.offset; at < range.end(); at = alignUp(at + 1, kChunkSize)) {
        gatherPart(at, takeFront(out, std::min(range.end(), alignUp(at + 1, kChunkSize)) - at));
      }
    }
    if (!unchecked.empty()) segment.source->read(unchecked);
  });
}

void DeltaDecoder::loadChunk(std::size_t depth, const Section& base, std::uint64_t number,
                             MutableBytes out) {
  throwIfStopped();
  if (++chunksLoaded_ > kMostChunksForOne) {
    fail(ErrorCode::LimitExceeded,
         "one chunk needs over {} chunks of its bases; apply the earlier deltas first, with "
         "`poppack repack`",
         kMostChunksForOne);
  }
  const Segment& segment = *Access::segment(base);
  const Chunk& chunk = segment.index.chunksOf(Access::number(base))[number];
  const ChunkPlace place{number, segment.start + chunk.offset};
  if (chunk.codec == Codec::Raw) return readStoredChunk(*segment.source, place, chunk, out);
  const MutableBytes stored = levelAt(depth).stored.get(chunk.storedSize);
  readStoredChunk(*segment.source, place, chunk, stored);
  const Filter filter = segment.index.payloadOwner(Access::number(base)).filter;
  withContext([&] { return place.toString(); },
              [&] {
                decodeAt(depth, {chunk.codec, stored}, filter, out);
              });
}

// Valid until the next call.
Bytes DeltaDecoder::keptChunk(std::size_t depth, const Section& base, std::uint64_t number) {
  const Chunk* chunk = &Access::segment(base)->index.chunksOf(Access::number(base))[number];
  const std::size_t size = decodedChunkSize(base.size(), number);
  if (const auto found = std::ranges::find(kept_, chunk, &KeptChunk::chunk); found != kept_.end()) {
    kept_.splice(kept_.begin(), kept_, found);
  } else {
    Buffer memory;
    if (kept_.size() >= kMostChunksKept) {
      memory = std::move(kept_.back().decoded);
      kept_.pop_back();
    }
    if (memory.size() < size) memory = Buffer(size);
    loadChunk(depth, base, number, {memory.data(), size});
    kept_.push_front({chunk, std::move(memory)});
  }
  return {kept_.front().decoded.data(), size};
}

DeltaDecoder::Level& DeltaDecoder::levelAt(std::size_t depth) {
  while (levels_.size() <= depth) levels_.push_back(std::make_unique<Level>());
  return *levels_[depth];
}

}  // namespace poppack::detail
