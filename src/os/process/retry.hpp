#pragma once

#include <cerrno>

namespace poppack::os {

/// Makes a system call again for as long as a signal interrupts it.
auto uninterrupted(const auto& call) {
  auto result = call();
  while (result < 0 && errno == EINTR) result = call();
  return result;
}

}  // namespace poppack::os
