#include <sys/mman.h>

#include "os/unix/extensions.hpp"

namespace poppack::os {

int fileMappingFlags() noexcept { return MAP_PRIVATE | MAP_NORESERVE; }

void adviseHugePages(MutableBytes pages) noexcept {
  ::madvise(pages.data(), pages.size(), MADV_HUGEPAGE);
}

void dropPages(MutableBytes pages) noexcept {
  ::madvise(pages.data(), pages.size(), MADV_DONTNEED);
}

}  // namespace poppack::os
