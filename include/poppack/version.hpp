#pragma once

#include <cstdint>
#include <string_view>

#include "poppack/export.hpp"

namespace poppack {

/// A version of the file format. A reader that knows a major version can open files of every minor
/// version of that major version.
struct FormatVersion {
  std::uint16_t major = 0;
  std::uint16_t minor = 0;

  friend bool operator==(const FormatVersion&, const FormatVersion&) = default;
};

/// The version that this library writes. Only a delta has version 1.1, only a file that recover()
/// lost sections of has 1.2, and only one with Compression::Cross has 1.3.
inline constexpr FormatVersion kFormatVersion{1, 0};

/// The library's own version, such as "0.2.0".
[[nodiscard]] POPPACK_API std::string_view libraryVersion() noexcept;

}  // namespace poppack
