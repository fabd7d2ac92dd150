#pragma once

#include <cstdint>

#include "support/export.hpp"

namespace poppack::os {

/// From the kernel. Unlike libc++'s std::random_device, it opens no file. Throws Error(Io).
POPPACK_SUPPORT std::uint64_t randomBits();

}  // namespace poppack::os
