#pragma once

#include "poppack/reader.hpp"

namespace poppack::detail {

/// What a walk over a whole file reads: `input`, as the options ask for it to be read. A pipe stays
/// a pipe, unless they need its end first. Errors name the input.
Input inputToWalk(const Input& input, const ReaderOptions& options);

}  // namespace poppack::detail
