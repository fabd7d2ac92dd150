#include "os/memory.hpp"

#include <sys/mman.h>
#include <unistd.h>
#include <cstdlib>
#include <cstring>

#include "os/unix/extensions.hpp"
#include "support/bytes.hpp"
#include "support/fail.hpp"

namespace poppack::os {
namespace {

std::size_t systemPageSize() noexcept { return static_cast<std::size_t>(::sysconf(_SC_PAGESIZE)); }

std::shared_ptr<std::byte> reserveAligned(std::size_t size, int protection,
                                          const std::shared_ptr<const void>& kept = {}) {
  using detail::alignUp, detail::kHugePage;
  if (size >= detail::kImpossibleSize) detail::failAllocation(size);
  const std::size_t length = alignUp(size, systemPageSize());
  void* mapped =
      ::mmap(nullptr, length + kHugePage, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) detail::failAllocation(size);
  const auto address = reinterpret_cast<std::uintptr_t>(mapped);
  const std::size_t before = alignUp(address, kHugePage) - address;
  std::byte* start = static_cast<std::byte*>(mapped) + before;
  if (before != 0) ::munmap(mapped, before);
  ::munmap(start + length, kHugePage - before);
  return {start, [length, kept](std::byte* memory) { ::munmap(memory, length); }};
}

void adviseWholePages(MutableBytes memory, std::size_t pageSize,
                      void (&advise)(MutableBytes)) noexcept {
  const auto address = reinterpret_cast<std::uintptr_t>(memory.data());
  const std::size_t before = detail::alignUp(address, pageSize) - address;
  if (memory.size() < before + pageSize) return;
  advise(memory.subspan(before, detail::alignDown(memory.size() - before, pageSize)));
}

}  // namespace

std::shared_ptr<std::byte> allocateAligned(std::size_t size, std::size_t alignment) {
  void* memory = std::aligned_alloc(alignment, detail::alignUp(size, alignment));
  if (memory == nullptr) detail::failAllocation(size);
  return {static_cast<std::byte*>(memory), std::free};
}

const void* findBytes(Bytes within, Bytes wanted) {
  return ::memmem(within.data(), within.size(), wanted.data(), wanted.size());
}

// Page faults, not copying, dominate a load into fresh memory, and huge pages save 511 in 512.
std::shared_ptr<std::byte> allocateHugePages(std::size_t size) {
  auto memory = reserveAligned(size, PROT_READ | PROT_WRITE);
  adviseHugePages({memory.get(), size});
  return memory;
}

void preferHugePages(MutableBytes memory) noexcept {
  adviseWholePages(memory, detail::kHugePage, adviseHugePages);
}

void releasePages(MutableBytes memory) noexcept {
  adviseWholePages(memory, systemPageSize(), dropPages);
}

std::shared_ptr<std::byte> mapFile(const File& file, std::uint64_t offset, std::uint64_t size,
                                   Mapping kind) {
  auto place = reserveAligned(size, PROT_NONE, noteMapping(file));
  const int protection = kind == Mapping::ReadOnly ? PROT_READ : PROT_READ | PROT_WRITE;
  if (::mmap(place.get(), size, protection, fileMappingFlags() | MAP_FIXED, file.descriptor(),
             static_cast<off_t>(offset)) == MAP_FAILED) {
    detail::failSystem("map the file");
  }
  // What is not cached is then read in large pieces, which are also cheaper to map.
  adviseHugePages({place.get(), size});
  return place;
}

}  // namespace poppack::os
