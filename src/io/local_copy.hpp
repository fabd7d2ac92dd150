#pragma once

#include <functional>
#include <memory>

#include "poppack/source.hpp"
#include "support/progress.hpp"

namespace poppack::detail {

/// All of `input`, read once into an os::Spool, for work that reads it many times or out of order.
/// `checkStart` gets the first bytes, and may throw to spare the rest.
std::shared_ptr<const Source> localCopyOf(const Input& input,
                                          const std::function<void(Bytes)>& checkStart = {},
                                          Progress* progress = nullptr);

}  // namespace poppack::detail
