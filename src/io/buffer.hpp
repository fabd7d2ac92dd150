#pragma once

#include <span>
#include <vector>

#include "os/memory.hpp"
#include "support/bytes.hpp"

namespace poppack::detail {

inline constexpr std::size_t kBufferAlignment = 64;
/// What direct I/O asks of offsets, sizes and addresses on nearly every device.
inline constexpr std::size_t kDirectAlignment = 4096;

/// Where a buffer starts among others: a large one on a page, so that a direct read can fill it.
constexpr std::size_t bufferAlignmentFor(std::uint64_t size) {
  return size >= kMiB ? kDirectAlignment : kBufferAlignment;
}

/// A buffer for each size, packed together so that small ones share huge pages. A page is given
/// back when the last buffer on it goes. With a caller's allocator, each is an allocateResult().
std::vector<Buffer> allocateMany(std::span<const std::uint64_t> sizes);

/// Memory for a load to return: from the caller's allocator, if there is one.
Buffer allocateResult(std::size_t size);

/// A copy that is aligned to 8, in one allocation.
View alignedCopyOf(Bytes bytes);

/// Makes room for `more` items. A large table goes on huge pages, since it would otherwise cost
/// more in page faults than in work, and grows fourfold, since room that is never touched costs
/// nothing.
template <typename T>
void reserveMore(std::vector<T>& items, std::size_t more) {
  if (items.capacity() - items.size() >= more) return;
  std::vector<T> larger;
  const std::size_t growth = items.capacity() * sizeof(T) < kHugePage ? 2 : 4;
  larger.reserve(std::max(items.size() + more, growth * items.capacity()));
  os::preferHugePages({static_cast<void*>(larger.data()), larger.capacity() * sizeof(T)});
  larger.assign(std::make_move_iterator(items.begin()), std::make_move_iterator(items.end()));
  items = std::move(larger);
}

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
