#pragma once

#include "poppack/export.hpp"

/// Marks what Poppack's libraries and tools use of each other. It is exported, as they may be
/// shared libraries, but its header is not installed and it may change in any release.
#define POPPACK_SUPPORT POPPACK_API
