// Linked to the code of docs/cuda.md, which expects a current context.

#include <cstdlib>

#include "gpu.hpp"

namespace {

[[gnu::constructor]] void useGpuOrSkip() {
  if (!poppack::test::useGpu()) std::_Exit(POPPACK_SKIPPED);
}

}  // namespace
