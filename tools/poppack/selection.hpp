#pragma once

#include <functional>

#include "verbs.hpp"

namespace poppack::tools {

/// Whether the flags keep a section of `reader`. A flag that matches nothing is probably a typing
/// mistake, and throws Error(NotFound).
std::function<bool(const Section&)> selectionOf(const RewriteArguments& arguments,
                                                const Reader& reader);

}  // namespace poppack::tools
