#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "poppack/buffer.hpp"

namespace poppack::detail {

static_assert(sizeof(std::size_t) == 8, "Poppack needs a 64-bit platform");

inline constexpr std::size_t kKiB = 1 << 10;
inline constexpr std::size_t kMiB = 1 << 20;
inline constexpr std::size_t kHugePage = 2 * kMiB;
inline constexpr std::size_t kBufferAlignment = 64;
/// What O_DIRECT asks of offsets, sizes and addresses on nearly every device.
inline constexpr std::size_t kDirectAlignment = 4096;

/// `alignment` is a power of two.
constexpr std::uint64_t alignUp(std::uint64_t value, std::uint64_t alignment) {
  return (value + alignment - 1) & ~(alignment - 1);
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

/// Unlike memcpy and memcmp, these take empty ranges with null pointers.
inline void copyBytes(Bytes from, std::byte* to) { std::copy(from.begin(), from.end(), to); }
bool equalBytes(Bytes a, Bytes b) noexcept;

/// Fresh, untouched address space that starts on a huge page and is unmapped with its last owner.
std::shared_ptr<std::byte> reserveAligned(std::size_t size, int protection);

/// Where a buffer starts among others: a large one on a page, so that a direct read can fill it.
constexpr std::size_t bufferAlignmentFor(std::uint64_t size) {
  return size >= kMiB ? kDirectAlignment : kBufferAlignment;
}

/// A buffer for each size, packed together so that small ones share huge pages. A page is given
/// back when the last buffer on it goes.
std::vector<Buffer> allocateMany(std::span<const std::uint64_t> sizes);

/// Working memory that grows on demand and keeps nothing when it does.
class Scratch {
 public:
  MutableBytes get(std::size_t size) {
    if (buffer_.size() < size) buffer_ = Buffer(size);
    return {buffer_.data(), size};
  }

 private:
  Buffer buffer_;
};

}  // namespace poppack::detail
