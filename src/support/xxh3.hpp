#pragma once

#include <cstdint>

#include "poppack/buffer.hpp"
#include "poppack/hash.hpp"

namespace poppack::detail {

/// xxHash, as compiled for one kind of vectors. All kinds give the same hashes.
struct Xxh3 {
  Hash (*hash128)(Bytes bytes) noexcept;
  Hash (*hash128OfAll)(std::span<const Bytes> parts) noexcept;
  std::uint64_t (*hash64)(Bytes bytes, std::uint64_t seed) noexcept;
};

/// For every CPU that the rest of the library runs on.
extern const Xxh3 kBaselineXxh3;

#ifdef __x86_64__
extern const Xxh3 kAvx2Xxh3;
extern const Xxh3 kAvx512Xxh3;
#endif

}  // namespace poppack::detail
