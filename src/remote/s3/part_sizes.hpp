#pragma once

#include <algorithm>
#include <cstdint>

#include "support/bytes.hpp"

// S3 takes 10,000 parts of up to 5 GiB. The file's size is not known in advance, so the parts grow.
namespace poppack::remote::detail {

inline constexpr unsigned kMostParts = 10'000;
/// Larger parts wait in $TMPDIR.
inline constexpr std::uint64_t kLargestPartInMemory = 64 * poppack::detail::kMiB;

/// Parts are numbered from 1.
constexpr std::uint64_t partSize(unsigned number) {
  constexpr std::uint64_t kSmallest = 8 * poppack::detail::kMiB;
  const unsigned before = number - 1;
  if (before < 7000) return kSmallest << std::min(std::max(before / 1000, 1U) - 1, 3U);
  return kLargestPartInMemory << std::min(2 + (before - 7000) / 400, 6U);
}

/// How many parts of this size may be on their way while one more is filled.
constexpr std::size_t partsInFlight(std::uint64_t size) {
  return std::clamp<std::uint64_t>(3 * kLargestPartInMemory / size, 3, 9) - 1;
}

}  // namespace poppack::remote::detail
