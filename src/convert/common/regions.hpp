#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "poppack/section.hpp"
#include "support/progress.hpp"
#include "support/region.hpp"

// Bytes that are fetched when they are wanted. A Region's name is safe to print, and is empty if
// the errors of its reads say where they are from.
namespace poppack::convert {

using detail::Progress;
using detail::Region;

Region regionOf(std::string bytes);
Region regionOf(const Section& section);
Region zeros(std::uint64_t size);
Region joined(std::vector<Region> parts, std::string name = {});

/// The bytes of a number, little-endian.
std::string bytesOf(auto number) { return {reinterpret_cast<const char*>(&number), sizeof number}; }

/// What must follow `size` bytes to reach a multiple of `alignment`.
inline std::uint64_t paddingAfter(std::uint64_t size, std::uint64_t alignment) {
  return (alignment - size % alignment) % alignment;
}

}  // namespace poppack::convert
