#pragma once

#include <cstdint>

#include "poppack/buffer.hpp"
#include "poppack/hash.hpp"
#include "support/export.hpp"

namespace poppack::detail {

/// XXH3-128.
POPPACK_SUPPORT Hash hash128(Bytes bytes) noexcept;
/// Of `parts` one after another.
Hash hash128OfAll(std::span<const Bytes> parts);

/// XXH3-64.
std::uint64_t hash64(Bytes bytes, std::uint64_t seed = 0) noexcept;

}  // namespace poppack::detail
