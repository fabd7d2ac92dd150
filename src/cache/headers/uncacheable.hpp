#pragma once

#include <stdexcept>

#include "support/export.hpp"

namespace poppack::cache::detail {

/// What a build depends on cannot be established. The message says why.
class POPPACK_SUPPORT Uncacheable : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace poppack::cache::detail
