#pragma once

// Gives the unit that includes it a private copy of xxHash. Define POPPACK_XXH3_TARGET and
// XXH_VECTOR first for vectors that not every CPU has.

// Ahead of the pragmas, so that no function which other units share is compiled for those vectors.
#include <cassert>
#include <climits>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "support/xxh3.hpp"

#ifdef POPPACK_XXH3_TARGET
#ifndef __clang__
// GCC 12 says so of its own AVX-512 header.
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#pragma GCC diagnostic ignored "-Wuninitialized"
#endif
#include <immintrin.h>
#define POPPACK_PRAGMA_TEXT(text) _Pragma(#text)
#define POPPACK_PRAGMA(text) POPPACK_PRAGMA_TEXT(text)
#ifdef __clang__
POPPACK_PRAGMA(clang attribute push(__attribute__((target(POPPACK_XXH3_TARGET))),
                                    apply_to = function))
#else
#pragma GCC push_options
POPPACK_PRAGMA(GCC target(POPPACK_XXH3_TARGET))
#endif
#endif

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace poppack::detail {
namespace {

// GCC may leave the upper halves of the vector registers in use. That slows down all later SSE
// code, the caller's too.
inline void clearUpperHalves() noexcept {
#ifdef POPPACK_XXH3_TARGET
  _mm256_zeroupper();
#endif
}

inline Hash ownHash128(Bytes bytes) noexcept {
  const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  clearUpperHalves();
  return {hash.high64, hash.low64};
}

inline Hash ownHash128OfAll(std::span<const Bytes> parts) noexcept {
  XXH3_state_t state;
  XXH3_128bits_reset(&state);
  for (const Bytes part : parts) XXH3_128bits_update(&state, part.data(), part.size());
  const XXH128_hash_t hash = XXH3_128bits_digest(&state);
  clearUpperHalves();
  return {hash.high64, hash.low64};
}

inline std::uint64_t ownHash64(Bytes bytes, std::uint64_t seed) noexcept {
  const std::uint64_t hash = XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed);
  clearUpperHalves();
  return hash;
}

constexpr Xxh3 kOwnXxh3{ownHash128, ownHash128OfAll, ownHash64};

}  // namespace
}  // namespace poppack::detail

#ifdef POPPACK_XXH3_TARGET
#ifdef __clang__
#pragma clang attribute pop
#else
#pragma GCC pop_options
#endif
#endif
