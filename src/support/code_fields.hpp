#pragma once

#include <cstdint>
#include <string_view>

#include "support/bytes.hpp"
#include "support/fail.hpp"

namespace poppack::detail {

/// Reads numbers and text from compiled code that it does not own. Going past its end throws
/// Error(Corrupt).
struct Fields {
  std::string_view bytes;
  bool isBigEndian = false;

  Fields part(std::uint64_t offset, std::uint64_t size) const {
    require(fitsWithin(offset, size, bytes.size()), "a field of the code lies outside its table");
    return {bytes.substr(offset, size), isBigEndian};
  }

  std::uint64_t number(std::uint64_t offset, std::size_t width) const {
    const std::string_view field = part(offset, width).bytes;
    std::uint64_t value = 0;
    for (std::size_t i = 0; i < width; ++i) {
      value = value << 8 | static_cast<unsigned char>(field[isBigEndian ? i : width - 1 - i]);
    }
    return value;
  }

  /// Up to the next zero.
  std::string_view text(std::uint64_t offset) const {
    const std::size_t end = bytes.find('\0', offset);
    require(end != std::string_view::npos, "a name in the code has no end");
    return bytes.substr(offset, end - offset);
  }
};

}  // namespace poppack::detail
