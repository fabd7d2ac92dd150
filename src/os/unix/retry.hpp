#pragma once

#include <cerrno>
#include <cstdint>

#include "support/fail.hpp"

namespace poppack::os {

/// Makes a system call again for as long as a signal interrupts it.
auto uninterrupted(const auto& call) {
  auto result = call();
  while (result < 0 && errno == EINTR) result = call();
  return result;
}

/// The same for a read, which throws Error(Io) if it fails.
std::size_t bytesReadAt(std::uint64_t offset, const auto& call) {
  const auto got = uninterrupted(call);
  if (got >= 0) return static_cast<std::size_t>(got);
  const int cause = errno;
  detail::failSystem(fmt::format("read at offset {}", offset), cause);
}

}  // namespace poppack::os
