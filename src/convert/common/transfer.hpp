#pragma once

#include <functional>

#include "convert/common/byte_order.hpp"
#include "convert/common/regions.hpp"
#include "convert/common/transpose.hpp"

namespace poppack::convert {

using Emit = std::function<void(Bytes)>;

/// Bytes to copy, and what to do to them on the way.
struct Transfer {
  Region bytes;
  /// Their shape as they are, if their axes are to be reversed.
  Shape shapeToReverse{};
  Words wordsToSwap{};
  /// Whether short reads in any order are cheap, so that reversing the axes needs no copy first.
  bool isSeekCheap = false;

  void run(const Emit& emit, Progress& progress) const;
};

/// Reads `bytes` once, in order.
void forEachPiece(const Region& bytes, const Words& wordsToSwap, const Emit& emit);

/// A copy in a Spool.
Region spooled(const Region& bytes);

}  // namespace poppack::convert
