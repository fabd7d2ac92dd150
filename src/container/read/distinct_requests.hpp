#pragma once

#include <span>
#include <vector>

#include "poppack/reader.hpp"

namespace poppack::detail {

/// A caller's requests, of which no two fill the same memory. Tied weights ask for the same bytes
/// in the same place twice, and are taken once. Any other overlap throws Error(InvalidArgument).
class DistinctRequests {
 public:
  /// `given` must outlive this.
  explicit DistinctRequests(std::span<const LoadRequest> given);

  std::span<const LoadRequest> requests() const { return fewer_.empty() ? given_ : fewer_; }

 private:
  std::span<const LoadRequest> given_;
  std::vector<LoadRequest> fewer_;  // Empty unless there are repeats.
};

}  // namespace poppack::detail
