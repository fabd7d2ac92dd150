#pragma once

#include <array>

#include "io/buffer.hpp"

// The transform under "Byte planes" in spec/format.md. `width` is 2, 4 or 8, and divides the size
// of `elements`, which overlap no plane.
namespace poppack::detail {

using PlaneStarts = std::array<const std::byte*, 8>;

/// Writes the planes one after another.
void splitPlanes(Bytes elements, std::size_t width, std::byte* planes);

void joinPlanes(const PlaneStarts& planes, std::size_t width, MutableBytes elements);

}  // namespace poppack::detail
