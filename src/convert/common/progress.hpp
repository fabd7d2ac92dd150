#pragma once

#include "support/progress.hpp"

namespace poppack::convert {

using detail::Progress;

}  // namespace poppack::convert
