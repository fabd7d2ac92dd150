#pragma once

#include <algorithm>
#include <functional>

#include "poppack/section.hpp"

namespace poppack::detail {

/// Whether any of `sections` is to be cross-compressed. A segment's header says so, and may be in a
/// pipe before the first section comes, so a Writer has to know from the start.
bool needsCrossWriter(const auto& sections, const auto& compressionOf) {
  return std::ranges::any_of(sections, [&](const auto& section) {
    return std::invoke(compressionOf, section) == Compression::Cross;
  });
}

}  // namespace poppack::detail
