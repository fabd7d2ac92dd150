#include <malloc.h>

#include <vector>

#include "os/memory.hpp"
#include "os/not_linux/reading_notes.hpp"
#include "os/windows/win32.hpp"
#include "support/bytes.hpp"
#include "support/fail.hpp"

namespace poppack::os {
namespace {

// Addresses for `size` bytes that start on a huge page.
std::shared_ptr<void> reserveRoom(std::size_t size) {
  void* room = size >= detail::kImpossibleSize
                   ? nullptr
                   : ::VirtualAlloc(nullptr, size + detail::kHugePage, MEM_RESERVE, PAGE_NOACCESS);
  if (room == nullptr) detail::failAllocation(size);
  return {room, [](void* start) { ::VirtualFree(start, 0, MEM_RELEASE); }};
}

std::byte* hugePageIn(void* room) {
  const auto address = reinterpret_cast<std::uintptr_t>(room);
  return static_cast<std::byte*>(room) + (detail::alignUp(address, detail::kHugePage) - address);
}

}  // namespace

std::shared_ptr<std::byte> allocateAligned(std::size_t size, std::size_t alignment) {
  void* memory = ::_aligned_malloc(size, alignment);
  if (memory == nullptr) detail::failAllocation(size);
  return {static_cast<std::byte*>(memory), ::_aligned_free};
}

// The method of Knuth, Morris and Pratt.
const void* findBytes(Bytes within, Bytes wanted) {
  if (wanted.empty()) return within.data();
  // For each prefix of `wanted`, the longest shorter one that ends it.
  std::vector<std::size_t> shorter(wanted.size() + 1);
  const auto extend = [&](std::size_t matched, std::byte next) {
    while (matched != 0 && wanted[matched] != next) matched = shorter[matched];
    return wanted[matched] == next ? matched + 1 : 0;
  };
  for (std::size_t i = 1; i < wanted.size(); ++i) shorter[i + 1] = extend(shorter[i], wanted[i]);
  std::size_t matched = 0;
  for (const std::byte& next : within) {
    matched = extend(matched, next);
    if (matched == wanted.size()) return &next + 1 - matched;
  }
  return nullptr;
}

// Large pages need a privilege, so these are only aligned as they would be.
std::shared_ptr<std::byte> allocateHugePages(std::size_t size) {
  const auto room = reserveRoom(size);
  std::byte* start = hugePageIn(room.get());
  if (::VirtualAlloc(start, size, MEM_COMMIT, PAGE_READWRITE) == nullptr)
    detail::failAllocation(size);
  return {room, start};
}

void preferHugePages(MutableBytes /*memory*/) noexcept {}

// The pages of a mapped file cannot be given back one by one, and stay.
void releasePages(MutableBytes memory) noexcept {
  constexpr std::size_t kPage = 4096;
  const auto address = reinterpret_cast<std::uintptr_t>(memory.data());
  const std::size_t before = detail::alignUp(address, kPage) - address;
  if (memory.size() < before + kPage) return;
  ::VirtualFree(memory.data() + before, detail::alignDown(memory.size() - before, kPage),
                MEM_DECOMMIT);
}

std::shared_ptr<std::byte> mapFile(const File& file, std::uint64_t offset, std::uint64_t size,
                                   Mapping kind) {
  const bool isCopied = kind == Mapping::CopyOnWrite;
  const auto high = [](std::uint64_t number) { return static_cast<DWORD>(number >> 32); };
  const File section =
      adopt(::CreateFileMappingW(handleOf(file), nullptr, isCopied ? PAGE_WRITECOPY : PAGE_READONLY,
                                 high(offset + size), static_cast<DWORD>(offset + size), nullptr));
  if (!section.isOpen()) detail::failSystem("map the file");
  const std::shared_ptr<const void> reading = noteReading(file);
  // A view needs free addresses, which another thread may take first.
  for (int triesLeft = 100;; --triesLeft) {
    std::byte* start = hugePageIn(reserveRoom(size).get());
    if (::MapViewOfFileEx(handleOf(section), isCopied ? FILE_MAP_COPY : FILE_MAP_READ, high(offset),
                          static_cast<DWORD>(offset), size, start) != nullptr) {
      return {start, [reading](std::byte* view) { ::UnmapViewOfFile(view); }};
    }
    const DWORD error = ::GetLastError();
    if (error != ERROR_INVALID_ADDRESS || triesLeft == 0)
      detail::failSystem("map the file", errnoOf(error));
  }
}

}  // namespace poppack::os
