#pragma once

#include <cstdint>
#include <memory>

#include "os/files/file.hpp"

namespace poppack::os {

/// From the heap. Throws Error(OutOfMemory).
std::shared_ptr<std::byte> allocateAligned(std::size_t size, std::size_t alignment);

/// Where `wanted` first occurs, or null. Its time is linear in their sizes.
POPPACK_SUPPORT const void* findBytes(Bytes within, Bytes wanted);

// Mappings. Each starts on a huge page, and is unmapped with its last owner.

/// Fresh memory, on huge pages where the system has them. Throws Error(OutOfMemory).
std::shared_ptr<std::byte> allocateHugePages(std::size_t size);

/// Asks for huge pages in untouched memory from another allocator, wherever whole ones fit.
void preferHugePages(MutableBytes memory) noexcept;

/// Gives the system back the pages that lie wholly in `memory`, which is part of a mapping.
void releasePages(MutableBytes memory) noexcept;

enum class Mapping { ReadOnly, CopyOnWrite };

/// `offset` is a multiple of a huge page. Touching a byte past the file's end is a signal.
std::shared_ptr<std::byte> mapFile(const File& file, std::uint64_t offset, std::uint64_t size,
                                   Mapping kind);

}  // namespace poppack::os
