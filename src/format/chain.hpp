#pragma once

#include <vector>

#include "format/index.hpp"

// The chains of parents in a cross-compressed segment: see spec/cross-compression.md.
namespace poppack::detail {

inline constexpr std::size_t kMostParents = 64;
/// From the start of a root's stored bytes to the end of its descendant's.
inline constexpr std::uint64_t kLongestChainSpan = 256 * kMiB;

/// Whether such a chunk may be in a chain, as its root or otherwise.
constexpr bool mayBeInChain(Layout layout, Filter filter, Codec codec) {
  return layout == Layout::Framed && filter == Filter::None &&
         (codec == Codec::Raw || codec == Codec::Zstd || codec == Codec::Parent);
}

/// One chunk of a chain.
struct Link {
  std::uint32_t number;     ///< In its segment.
  std::uint32_t section;    ///< The one that stores it.
  std::uint32_t inPayload;  ///< Its number there.
  std::uint32_t decodedSize;
};

/// The chunk with this number, then its parent, and so on to the root. Throws Error(Corrupt) if
/// that breaks a rule.
std::vector<Link> chainOf(const IndexTables& tables, std::uint32_t number);

}  // namespace poppack::detail
