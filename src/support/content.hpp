#pragma once

#include "poppack/section.hpp"
#include "support/fail.hpp"
#include "support/progress.hpp"

namespace poppack::detail {

/// A payload for the library's own use. Unlike Section::load(), which gives a result to the caller,
/// it takes nothing from the caller's allocator, and reports no progress.
inline View contentOf(const Section& section) {
  const Unreported own;
  Buffer bytes =
      withContext([&] { return section.toString(); }, [&] { return Buffer(section.size()); });
  section.readInto(bytes);
  return takeOver(std::move(bytes));
}

}  // namespace poppack::detail
