#pragma once

#include <vector>

#include "poppack/rewrite.hpp"

namespace poppack::detail {

/// What is to become one segment.
struct SegmentPlan {
  Attributes attributes;
  bool appended = false;
  std::vector<Section> sections{};
};

using Sources = std::vector<std::shared_ptr<const Source>>;

/// Writes the segments, of which there is at least one, and commits. `out` may be the file of one
/// of the `inputs`. `options.keep` is not used.
void writeCopies(std::vector<SegmentPlan> plans, const Sources& inputs, const Output& out,
                 const RewriteOptions& options);

/// Refuses options under which a copy would give damaged bytes new checksums.
void requireVerification(const ReaderOptions& options);

}  // namespace poppack::detail
