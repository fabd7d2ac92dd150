#pragma once

#include <cstdint>

#include "poppack/section.hpp"

namespace poppack::detail {

/// Throws Error(Mismatch) unless `section` is of `kind`.
void requireKind(const Section& section, Kind kind);

/// Throws Error(Mismatch) unless `section` has the type and shape that `whose` has.
void requireInfo(const Section& section, const TensorInfo& info, std::string_view whose);

/// Throws Error(Mismatch) unless memory of `size` bytes holds just the section's payload.
void requireRoom(const Section& section, std::uint64_t size);

}  // namespace poppack::detail
