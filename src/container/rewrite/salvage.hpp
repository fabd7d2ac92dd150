#pragma once

#include <string>
#include <vector>

#include "container/read/segment.hpp"

namespace poppack::detail {

struct Salvage {
  /// Their structure is sound. Their payloads have not been checked.
  Segments segments;
  /// The stretches of the file in which no section could be made out.
  std::vector<std::string> lost;
};

/// Finds what segments and sections a damaged file still has. It trusts only what it has reached
/// from offset 0, so a Poppack file inside a payload is never taken for the file around it.
Salvage salvageSegments(const std::shared_ptr<const Source>& source,
                        const std::shared_ptr<const ReaderOptions>& options);

/// Whether recovery should go on past `error`, and not stop at what is no fault of the file. A
/// read that failed may succeed the next time.
bool isDamage(const Error& error) noexcept;

}  // namespace poppack::detail
