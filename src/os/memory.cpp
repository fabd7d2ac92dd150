#include "os/memory.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include "base/bytes.hpp"
#include "base/fail.hpp"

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

}  // namespace

// Page faults, not copying, dominate a load into fresh memory, and huge pages save 511 in 512.
std::shared_ptr<std::byte> allocateHugePages(std::size_t size) {
  auto memory = reserveAligned(size, PROT_READ | PROT_WRITE);
  ::madvise(memory.get(), size, MADV_HUGEPAGE);
  return memory;
}

void releasePages(MutableBytes pages) noexcept {
  ::madvise(pages.data(), pages.size(), MADV_DONTNEED);
}

std::shared_ptr<std::byte> mapFile(const File& file, std::uint64_t offset, std::uint64_t size,
                                   Mapping kind) {
  auto place = reserveAligned(size, PROT_NONE);
  const int protection = kind == Mapping::ReadOnly ? PROT_READ : PROT_READ | PROT_WRITE;
  if (::mmap(place.get(), size, protection, MAP_PRIVATE | MAP_FIXED | MAP_NORESERVE,
             file.descriptor(), static_cast<off_t>(offset)) == MAP_FAILED) {
    detail::failSystem("map the file");
  }
  return place;
}

}  // namespace poppack::os
