#pragma once

#include <cstdint>
#include <functional>

#include "format/records.hpp"
#include "poppack/limits.hpp"
#include "poppack/source.hpp"

namespace poppack::detail {

struct LocatedFooter {
  std::uint64_t segmentStart = 0;
  Footer footer{};
  /// The bytes that were read along with the footer, which is their end.
  View tail{};
};

/// Reads and checks the footer that ends at `end`, with one read of up to `tailSize` bytes.
/// Throws Error(Truncated) if there is none.
LocatedFooter readFooter(const Source& source, std::uint64_t end, std::size_t tailSize);

/// Checks the header, then follows the footers from `end` down to offset 0 with one read each.
/// `visit` gets them last first; they are known to belong to the file only once this returns.
void followFooters(const Source& source, std::uint64_t end, std::size_t tailSize,
                   const Limits& limits, const std::function<void(const LocatedFooter&)>& visit);

/// Where the last whole segment ends in a file that ends inside one, by walking forward over the
/// records. Throws Error(Truncated) if not even the first is whole.
std::uint64_t endOfWholeSegments(const std::shared_ptr<const Source>& source, const Limits& limits);

}  // namespace poppack::detail
