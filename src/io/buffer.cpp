#include "io/buffer.hpp"

#include <atomic>

#include "os/memory.hpp"
#include "support/call_context.hpp"
#include "support/fail.hpp"

namespace poppack {
namespace detail {
namespace {

// One allocation, with a count of the live buffers on each of its huge pages.
class Arena {
 public:
  explicit Arena(std::size_t size)
      : memory_(os::allocateHugePages(size)), size_(size), users_(size / kHugePage + 1) {}

  std::byte* at(std::size_t offset) const { return memory_.get() + offset; }

  void claim(std::size_t offset, std::size_t size) {
    for (auto page = offset / kHugePage; page * kHugePage < offset + size; ++page) ++users_[page];
  }

  void release(std::size_t offset, std::size_t size) {
    // Only the first and last page can be shared, so the freed ones are a single run.
    std::size_t begin = size_;
    std::size_t end = 0;
    for (auto page = offset / kHugePage; page * kHugePage < offset + size; ++page) {
      if (--users_[page] != 0) continue;
      begin = std::min(begin, page * kHugePage);
      end = std::min(size_, (page + 1) * kHugePage);
    }
    if (begin < end) os::releasePages({at(begin), end - begin});
  }

 private:
  std::shared_ptr<std::byte> memory_;
  std::size_t size_;
  std::vector<std::atomic<std::uint32_t>> users_;
};

}  // namespace

Buffer allocateResult(std::size_t size) {
  const auto* allocator = callContext().allocator;
  if (allocator == nullptr || size == 0) return Buffer(size);
  Buffer given = (*allocator)(size);
  if (given.size() < size || given.data() == nullptr) {
    fail(ErrorCode::OutOfMemory, "the allocator did not give {} bytes", size);
  }
  if (given.size() == size) return given;
  const auto whole = std::make_shared<Buffer>(std::move(given));
  return {{whole->data(), size}, whole};
}

std::vector<Buffer> allocateMany(std::span<const std::uint64_t> sizes) {
  std::uint64_t total = 0;
  for (const std::uint64_t size : sizes) {
    if (!fitsWithin(total, size, kImpossibleSize)) failAllocation(size);
    total = alignUp(total, bufferAlignmentFor(size)) + size;
  }
  std::vector<Buffer> buffers;
  reserveMore(buffers, sizes.size());
  const bool isPacked = total >= kHugePage && callContext().allocator == nullptr;
  const auto arena = isPacked ? std::make_shared<Arena>(total) : nullptr;
  std::size_t offset = 0;
  std::shared_ptr<void> owner;
  std::size_t ownedEnd = 0;
  for (const std::uint64_t size : sizes) {
    if (!arena || size == 0) {
      buffers.push_back(allocateResult(size));
      continue;
    }
    offset = alignUp(offset, bufferAlignmentFor(size));
    // Buffers that lie within one page have one owner.
    if (offset + size > ownedEnd) {
      const std::size_t pageEnd = alignUp(offset + 1, kHugePage);
      ownedEnd = offset + size > pageEnd ? 0 : pageEnd;
      arena->claim(offset, size);
      owner.reset(arena->at(offset),
                  [arena, offset, size](void*) { arena->release(offset, size); });
    }
    buffers.emplace_back(MutableBytes(arena->at(offset), size), owner);
    offset += size;
  }
  return buffers;
}

View alignedCopyOf(Bytes bytes) {
  // NOLINTNEXTLINE(modernize-avoid-c-arrays)
  auto words = std::make_shared<std::uint64_t[]>(alignUp(bytes.size(), 8) / 8);
  const MutableBytes copy(static_cast<void*>(words.get()), bytes.size());
  copyBytes(bytes, copy.data());
  return {copy, std::move(words)};
}

}  // namespace detail

Buffer::Buffer(std::size_t size) {
  using namespace detail;
  if (size >= kHugePage) {
    owner_ = os::allocateHugePages(size);
  } else if (size > 0) {
    owner_ = os::allocateAligned(size, kBufferAlignment);
  }
  bytes_ = {owner_.get(), size};
}

}  // namespace poppack
