#pragma once

#include <stdexcept>

namespace poppack::opencl::detail {

/// What a build depends on cannot be established. The message says why.
class Uncacheable : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace poppack::opencl::detail
