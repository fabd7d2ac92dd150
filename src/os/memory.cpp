#include "os/memory.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include "support/bytes.hpp"
#include "support/fail.hpp"

namespace poppack::os {
namespace {

std::shared_ptr<std::byte> reserveAligned(std::size_t size, int protection) {
  using detail::alignUp, detail::kHugePage;
  if (size >= detail::kImpossibleSize) detail::failAllocation(size);
  const std::size_t length = alignUp(size, static_cast<std::size_t>(::getpagesize()));
  void* mapped =
      ::mmap(nullptr, length + kHugePage, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) detail::failAllocation(size);
  const auto address = reinterpret_cast<std::uintptr_t>(mapped);
  const std::size_t before = alignUp(address, kHugePage) - address;
  std::byte* start = static_cast<std::byte*>(mapped) + before;
  if (before != 0) ::munmap(mapped, before);
  ::munmap(start + length, kHugePage - before);
  return {start, [length](std::byte* memory) { ::munmap(memory, length); }};
}

void adviseWholePages(MutableBytes memory, std::size_t pageSize, int advice) noexcept {
  const auto address = reinterpret_cast<std::uintptr_t>(memory.data());
  const std::size_t before = detail::alignUp(address, pageSize) - address;
  if (memory.size() < before + pageSize) return;
  ::madvise(memory.data() + before, detail::alignDown(memory.size() - before, pageSize), advice);
}

}  // namespace

// Page faults, not copying, dominate a load into fresh memory, and huge pages save 511 in 512.
std::shared_ptr<std::byte> allocateHugePages(std::size_t size) {
  auto memory = reserveAligned(size, PROT_READ | PROT_WRITE);
  ::madvise(memory.get(), size, MADV_HUGEPAGE);
  return memory;
}

void preferHugePages(MutableBytes memory) noexcept {
  adviseWholePages(memory, detail::kHugePage, MADV_HUGEPAGE);
}

void releasePages(MutableBytes memory) noexcept {
  adviseWholePages(memory, static_cast<std::size_t>(::getpagesize()), MADV_DONTNEED);
}

std::shared_ptr<std::byte> mapFile(const File& file, std::uint64_t offset, std::uint64_t size,
                                   Mapping kind) {
  auto place = reserveAligned(size, PROT_NONE);
  const int protection = kind == Mapping::ReadOnly ? PROT_READ : PROT_READ | PROT_WRITE;
  if (::mmap(place.get(), size, protection, MAP_PRIVATE | MAP_FIXED | MAP_NORESERVE,
             file.descriptor(), static_cast<off_t>(offset)) == MAP_FAILED) {
    detail::failSystem("map the file");
  }
  // What is not cached is then read in large pieces, which are also cheaper to map.
  ::madvise(place.get(), size, MADV_HUGEPAGE);
  return place;
}

}  // namespace poppack::os
