#pragma once

#include <cstdint>
#include <functional>
#include <span>

#include "poppack/section.hpp"

namespace poppack {

/// Part of a payload that has been read, checked and decoded.
struct StagedRange {
  std::size_t section = 0;   ///< Its place among the sections that were asked for.
  std::uint64_t offset = 0;  ///< In the payload; a multiple of 1 MiB.
  Bytes bytes{};             ///< Within the staging memory, a multiple of 64 bytes from its start.
};

/// Passes whole payloads through memory of the caller's, such as a GPU driver's pinned memory.
///
/// `deliver` is called on the calling thread with what is ready, in the order of `sections`, and
/// must be done with those bytes when it returns. Meanwhile other threads fill the rest of
/// `staging`, which must have at least 1 MiB; 8 MiB for each thread is all that it can use. Empty
/// payloads give no range. What `deliver` throws stops the load and passes through. The threads
/// and the progress are those of the first section's Reader: with `threads` 1, nothing overlaps.
POPPACK_API void readThrough(std::span<const Section> sections, MutableBytes staging,
                             const std::function<void(std::span<const StagedRange>)>& deliver);

}  // namespace poppack
