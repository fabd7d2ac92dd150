#pragma once

#include <functional>

#include "convert/common/byte_order.hpp"
#include "convert/common/progress.hpp"
#include "convert/common/region.hpp"
#include "convert/common/transpose.hpp"

namespace poppack::convert {

using Emit = std::function<void(Bytes)>;

/// Bytes to copy, and what to do to them on the way.
struct Transfer {
  Region bytes;
  /// Their shape as they are, if their axes are to be reversed.
  Shape shapeToReverse{};
  Words wordsToSwap{};

  void run(const Emit& emit, Progress& progress) const;
};

/// Reads `bytes` once, in order.
void forEachPiece(const Region& bytes, const Words& wordsToSwap, const Emit& emit);

/// `in` itself if it has that, and otherwise a copy in a SpillBuffer.
Region withRandomAccess(const Region& in);

}  // namespace poppack::convert
