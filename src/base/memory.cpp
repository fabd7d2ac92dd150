#include "base/memory.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <cstring>

#include "base/fail.hpp"

namespace poppack {
namespace detail {
namespace {

// More than any address space, yet safe to round up and add to.
constexpr std::uint64_t kImpossibleSize = 1ULL << 62;

[[noreturn]] void failAllocation(std::uint64_t size) {
  fail(ErrorCode::OutOfMemory, "cannot allocate ", size, " bytes");
}

// Page faults, not copying, dominate a load into fresh memory, and huge pages save 511 in 512.
std::shared_ptr<std::byte> allocateHuge(std::size_t size) {
  auto memory = reserveAligned(size, PROT_READ | PROT_WRITE);
  ::madvise(memory.get(), size, MADV_HUGEPAGE);
  return memory;
}

// One allocation, with a count of the live buffers on each of its huge pages.
class Arena {
 public:
  explicit Arena(std::size_t size)
      : memory_(allocateHuge(size)), size_(size), users_(size / kHugePage + 1) {}

  std::byte* claim(std::size_t offset, std::size_t size) {
    for (auto page = offset / kHugePage; page * kHugePage < offset + size; ++page) ++users_[page];
    return memory_.get() + offset;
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
    if (begin < end) ::madvise(memory_.get() + begin, end - begin, MADV_DONTNEED);
  }

 private:
  std::shared_ptr<std::byte> memory_;
  std::size_t size_;
  std::vector<std::atomic<std::uint32_t>> users_;
};

}  // namespace

bool equalBytes(Bytes a, Bytes b) noexcept {
  return a.size() == b.size() && (a.empty() || std::memcmp(a.data(), b.data(), a.size()) == 0);
}

std::shared_ptr<std::byte> reserveAligned(std::size_t size, int protection) {
  if (size >= kImpossibleSize) failAllocation(size);
  const std::size_t length = alignUp(size, static_cast<std::size_t>(::getpagesize()));
  void* mapped =
      ::mmap(nullptr, length + kHugePage, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) failAllocation(size);
  const auto address = reinterpret_cast<std::uintptr_t>(mapped);
  const std::size_t before = alignUp(address, kHugePage) - address;
  std::byte* start = static_cast<std::byte*>(mapped) + before;
  if (before != 0) ::munmap(mapped, before);
  ::munmap(start + length, kHugePage - before);
  return {start, [length](std::byte* memory) { ::munmap(memory, length); }};
}

std::vector<Buffer> allocateMany(std::span<const std::uint64_t> sizes) {
  std::uint64_t total = 0;
  for (const std::uint64_t size : sizes) {
    if (!fitsWithin(total, size, kImpossibleSize)) failAllocation(size);
    total = alignUp(total, bufferAlignmentFor(size)) + size;
  }
  std::vector<Buffer> buffers;
  buffers.reserve(sizes.size());
  const auto arena = total >= kHugePage ? std::make_shared<Arena>(total) : nullptr;
  std::size_t offset = 0;
  for (const std::uint64_t size : sizes) {
    if (!arena || size == 0) {
      buffers.emplace_back(size);
      continue;
    }
    offset = alignUp(offset, bufferAlignmentFor(size));
    std::byte* data = arena->claim(offset, size);
    const auto release = [arena, offset, size](void*) { arena->release(offset, size); };
    buffers.emplace_back(MutableBytes(data, size), std::shared_ptr<void>(data, release));
    offset += size;
  }
  return buffers;
}

}  // namespace detail

Buffer::Buffer(std::size_t size) {
  using namespace detail;
  if (size >= kHugePage) {
    owner_ = allocateHuge(size);
  } else if (size > 0) {
    owner_.reset(std::aligned_alloc(kBufferAlignment, alignUp(size, kBufferAlignment)), std::free);
    if (!owner_) failAllocation(size);
  }
  bytes_ = {owner_.get(), size};
}

}  // namespace poppack
