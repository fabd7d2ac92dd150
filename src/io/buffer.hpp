#pragma once

#include <span>
#include <vector>

#include "base/bytes.hpp"

namespace poppack::detail {

inline constexpr std::size_t kBufferAlignment = 64;
/// What direct I/O asks of offsets, sizes and addresses on nearly every device.
inline constexpr std::size_t kDirectAlignment = 4096;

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
