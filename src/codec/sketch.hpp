#pragma once

#include <array>
#include <cstdint>

#include "poppack/buffer.hpp"

namespace poppack::detail {

/// A summary of which strings of 16 bytes a chunk has, at any alignment. Their hashes are dealt
/// into bins, and each bin keeps its least. So chunks agree in about as many bins as they share
/// strings.
using Sketch = std::array<std::uint16_t, 256>;

inline constexpr std::uint16_t kEmptyBin = UINT16_MAX;

Sketch sketchOf(Bytes chunk) noexcept;

/// About how many thousandths of the strings of `chunk` are not in `other`.
unsigned noveltyOf(const Sketch& chunk, const Sketch& other) noexcept;

}  // namespace poppack::detail
