#pragma once

#include <memory>

#include "poppack/source.hpp"

namespace poppack::detail {

/// All of `input`, read once into a nameless file in $TMPDIR, for work that reads it many times or
/// out of order. `checkStart` gets the first bytes, and may throw to spare the rest.
std::shared_ptr<const Source> localCopyOf(const Input& input, void (*checkStart)(Bytes) = nullptr);

}  // namespace poppack::detail
