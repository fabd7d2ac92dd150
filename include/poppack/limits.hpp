#pragma once

#include <cstdint>

namespace poppack {

/// Caps on the sizes and counts in a file, so that a bad file cannot demand unbounded memory. Each
/// is checked before the memory is allocated, and exceeding one throws Error(LimitExceeded). A
/// Writer obeys the limits too, so that what it writes can be read.
struct Limits {
  std::uint64_t maxSegments = 1 << 16;        ///< Segments in one file: see SegmentInfo.
  std::uint64_t maxSections = 1 << 22;        ///< Sections in one segment.
  std::uint64_t maxIndexSize = 1 << 30;       ///< Bytes in one segment's index.
  std::uint64_t maxDescriptorSize = 1 << 26;  ///< Bytes in a descriptor or a segment's attributes.
  std::uint64_t maxNameLength = 1 << 14;      ///< Bytes in a section's or a program's name.
  std::uint64_t maxNesting = 64;              ///< Depth of lists and maps in an attribute.
  std::uint64_t maxDecodedSize = 1ULL << 40;  ///< Bytes in one section's payload, decompressed.
  std::uint64_t maxSignatureSize = 1 << 27;   ///< Bytes in a signature: 32 for each chunk signed.
  std::uint64_t maxDeltaChain = 64;           ///< Deltas in a row, each the base of the next.
};

}  // namespace poppack
