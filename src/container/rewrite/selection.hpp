#pragma once

#include <span>

#include "container/rewrite/section_copier.hpp"

namespace poppack::detail {

/// Throws Error(NotFound) if, of a program and one of its parts, `kept` has only one, although both
/// are among the `executables` that it was chosen from.
void requireWholePrograms(std::span<const Section> executables, std::span<const SegmentPlan> kept);

}  // namespace poppack::detail
