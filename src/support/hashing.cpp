#include "support/hashing.hpp"

#include "support/xxh3.hpp"

namespace poppack::detail {
namespace {

const Xxh3& widestXxh3() noexcept {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx512f")) return kAvx512Xxh3;
  if (__builtin_cpu_supports("avx2")) return kAvx2Xxh3;
#endif
  return kBaselineXxh3;
}

}  // namespace

Hash hash128(Bytes bytes) noexcept { return widestXxh3().hash128(bytes); }

Hash hash128OfAll(std::span<const Bytes> parts) { return widestXxh3().hash128OfAll(parts); }

std::uint64_t hash64(Bytes bytes, std::uint64_t seed) noexcept {
  return widestXxh3().hash64(bytes, seed);
}

}  // namespace poppack::detail
