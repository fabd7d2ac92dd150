#pragma once

#include <memory>
#include <string>

#include "poppack/source.hpp"

namespace poppack::detail {

/// Bytes [offset, offset + size) of `whole`, as a file of their own. Throws Error(Truncated) if
/// `whole` ends earlier.
std::shared_ptr<const Source> rangeOf(std::shared_ptr<const Source> whole, std::uint64_t offset,
                                      std::uint64_t size, std::string name);

/// What `source` is a range of, or else `source` itself.
const Source& wholeOf(const Source& source);

}  // namespace poppack::detail
