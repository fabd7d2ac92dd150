#include <sys/mman.h>

#include "os/unix/extensions.hpp"

namespace poppack::os {

int fileMappingFlags() noexcept { return MAP_PRIVATE; }

void adviseHugePages(MutableBytes /*pages*/) noexcept {}

// Advice alone need not free them.
void dropPages(MutableBytes pages) noexcept {
  [[maybe_unused]] const void* keptIfItFails =
      ::mmap(pages.data(), pages.size(), PROT_READ | PROT_WRITE,
             MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
}

}  // namespace poppack::os
