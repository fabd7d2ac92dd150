#pragma once

#include <memory>

#include "poppack/source.hpp"
#include "support/inputs.hpp"
#include "support/region.hpp"

namespace poppack::detail {

/// Throws if `input` cannot be read at any offset.
std::shared_ptr<const Source> openSource(const Input& input);

/// Whether `input` can only be read in order, or does not know its size until then.
bool isSequential(const Input& input);

/// Throws Error(Io) if `stream` has failed.
void requireUsable(const std::istream& stream);

/// Reads up to out.size() bytes, fewer only at the end, whatever exceptions the stream has set.
std::size_t readStream(std::istream& stream, MutableBytes out);

}  // namespace poppack::detail
