#pragma once

#include <cstdint>
#include <vector>

#include "convert/common/regions.hpp"

namespace poppack::convert {

using Shape = std::vector<std::uint64_t>;

/// The row-major array `in` with its axes in reverse order. It goes tile by tile through a
/// Spool, so the time is linear in the size and the memory is bounded.
Region reverseAxes(const Region& in, Shape shape, bool isSeekCheap);

}  // namespace poppack::convert
