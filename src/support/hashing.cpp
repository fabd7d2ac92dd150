#include "support/hashing.hpp"

#include <memory>
#include <new>

// The dispatch header redirects the plain names to versions that pick the CPU's widest vectors.
#ifdef POPPACK_XXHASH_DISPATCH
#include <xxh_x86dispatch.h>
#else
#include <xxhash.h>
#endif

namespace poppack::detail {
namespace {

#ifdef POPPACK_XXHASH_DISPATCH
[[gnu::target("avx")]] void clearUpperHalves() noexcept { __builtin_ia32_vzeroupper(); }

// For a long input, xxHash 0.8.1 leaves the upper halves of the vector registers in use. That slows
// down all later SSE code, the caller's too.
void tidyUpAfter(std::size_t size) noexcept {
  constexpr std::size_t kLongestShortInput = 240;
  if (size > kLongestShortInput && __builtin_cpu_supports("avx")) clearUpperHalves();
}
#else
void tidyUpAfter(std::size_t /*size*/) noexcept {}
#endif

}  // namespace

Hash hash128(Bytes bytes) noexcept {
  const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  tidyUpAfter(bytes.size());
  return {hash.high64, hash.low64};
}

Hash hash128OfAll(std::span<const Bytes> parts) {
  const std::unique_ptr<XXH3_state_t, decltype(&XXH3_freeState)> state(XXH3_createState(),
                                                                       XXH3_freeState);
  if (!state) throw std::bad_alloc();
  XXH3_128bits_reset(state.get());
  for (const Bytes part : parts) XXH3_128bits_update(state.get(), part.data(), part.size());
  const XXH128_hash_t hash = XXH3_128bits_digest(state.get());
  tidyUpAfter(SIZE_MAX);
  return {hash.high64, hash.low64};
}

std::uint64_t hash64(Bytes bytes, std::uint64_t seed) noexcept {
  const std::uint64_t hash = XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed);
  tidyUpAfter(bytes.size());
  return hash;
}

}  // namespace poppack::detail
