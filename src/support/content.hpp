#pragma once

#include "poppack/section.hpp"
#include "support/fail.hpp"
#include "support/progress.hpp"

namespace poppack::detail {

/// What messages call `section`: its toString(), or only its number if it is from an encrypted
/// file.
POPPACK_SUPPORT std::string labelOf(const Section& section);

/// A payload for the library's own use. Unlike Section::load(), which gives a result to the caller,
/// it takes nothing from the caller's allocator, and reports no progress.
inline View contentOf(const Section& section) {
  const Unreported own;
  Buffer bytes =
      withContext([&] { return labelOf(section); }, [&] { return Buffer(section.size()); });
  section.readInto(bytes);
  return takeOver(std::move(bytes));
}

}  // namespace poppack::detail
