#include <algorithm>

#include "os/process/process.hpp"

namespace poppack::os {

unsigned resolveThreads(unsigned requested) noexcept {
  constexpr unsigned kMostByDefault = 16;
  constexpr unsigned kMost = 1024;
  return requested != 0 ? std::min(requested, kMost) : std::clamp(usableCpus(), 1U, kMostByDefault);
}

}  // namespace poppack::os
