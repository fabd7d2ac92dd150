#pragma once

#include <cstdint>

namespace poppack {

/// How much a file may ask of its reader. Each is checked before anything is allocated for it, and
/// fails with Error(LimitExceeded). A Writer keeps to them too, so what it writes can be read.
struct Limits {
  std::uint64_t maxSegments = 1 << 16;        ///< In one file.
  std::uint64_t maxSections = 1 << 22;        ///< In one segment.
  std::uint64_t maxIndexSize = 1 << 30;       ///< Bytes in one segment's index.
  std::uint64_t maxDescriptorSize = 1 << 26;  ///< Bytes in a descriptor or a segment's attributes.
  std::uint64_t maxNameLength = 1 << 14;      ///< Bytes in a section's or a program's name.
  std::uint64_t maxNesting = 64;              ///< Lists and maps around an attribute.
  std::uint64_t maxDecodedSize = 1ULL << 40;  ///< Bytes in one section's payload.
  std::uint64_t maxSignatureSize = 1 << 27;   ///< Bytes in a signature: 32 for each chunk signed.
};

}  // namespace poppack
