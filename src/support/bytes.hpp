#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <utility>

#include "poppack/buffer.hpp"

namespace poppack::detail {

static_assert(sizeof(std::size_t) == 8, "Poppack needs a 64-bit platform");

inline constexpr std::size_t kKiB = 1 << 10;
inline constexpr std::size_t kMiB = 1 << 20;
inline constexpr std::uint64_t kChunkSize = kMiB;
inline constexpr std::size_t kHugePage = 2 * kMiB;
/// More than any address space, yet safe to round up and add to.
inline constexpr std::uint64_t kImpossibleSize = 1ULL << 62;

/// `alignment` is a power of two.
constexpr std::uint64_t alignUp(std::uint64_t value, std::uint64_t alignment) {
  return (value + alignment - 1) & ~(alignment - 1);
}

constexpr std::uint64_t alignDown(std::uint64_t value, std::uint64_t alignment) {
  return value & ~(alignment - 1);
}

/// Whether [offset, offset + size) lies within [0, total), without overflow.
constexpr bool fitsWithin(std::uint64_t offset, std::uint64_t size, std::uint64_t total) {
  return offset <= total && size <= total - offset;
}

/// Cuts off the first `size` bytes, which must be there, and gives them.
template <typename Span>
Span takeFront(Span& bytes, std::size_t size) {
  return std::exchange(bytes, bytes.subspan(size)).first(size);
}

// Unlike memcpy and memcmp, these two take empty ranges with null pointers.

inline void copyBytes(Bytes from, std::byte* to) { std::copy(from.begin(), from.end(), to); }

inline bool equalBytes(Bytes a, Bytes b) noexcept {
  return a.size() == b.size() && (a.empty() || std::memcmp(a.data(), b.data(), a.size()) == 0);
}

}  // namespace poppack::detail
