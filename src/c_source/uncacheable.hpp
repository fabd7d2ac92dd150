#pragma once

#include <stdexcept>

#include "support/export.hpp"

namespace poppack::c_source {

/// What a build depends on cannot be established. The message says why.
class POPPACK_SUPPORT Uncacheable : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace poppack::c_source
