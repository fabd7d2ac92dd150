#include "format/chain.hpp"

#include <algorithm>

#include "support/fail.hpp"

namespace poppack::detail {
namespace {

Link linkAt(const IndexTables& tables, std::uint32_t number) {
  const Chunk& chunk = tables.chunks[number];
  const auto owner = std::ranges::upper_bound(tables.entries, chunk.offset, {}, &Entry::offset) - 1;
  require(mayBeInChain(owner->layout, owner->filter, chunk.codec),
          "its chain of parents has a chunk of the wrong layout, filter or codec");
  const std::uint32_t inPayload = number - owner->firstChunk;
  return {number, static_cast<std::uint32_t>(owner - tables.entries.begin()), inPayload,
          static_cast<std::uint32_t>(decodedChunkSize(owner->size, inPayload))};
}

}  // namespace

std::vector<Link> chainOf(const IndexTables& tables, std::uint32_t number) {
  const std::uint64_t end = tables.chunks[number].offset + tables.chunks[number].storedSize;
  std::vector<Link> chain{linkAt(tables, number)};
  while (tables.chunks[number].codec == Codec::Parent) {
    const std::uint32_t distance = tables.chunks[number].distance;
    require(distance != 0 && distance <= number,
            "its chain of parents has the impossible distance {}", distance);
    require(chain.size() <= kMostParents, "has a chain of over {} parents", kMostParents);
    number -= distance;
    chain.push_back(linkAt(tables, number));
  }
  require(end - tables.chunks[number].offset <= kLongestChainSpan,
          "its chain of parents reaches over 256 MiB back");
  return chain;
}

}  // namespace poppack::detail
