#pragma once

#include <compare>
#include <cstdint>
#include <functional>
#include <iosfwd>
#include <string>
#include <string_view>

#include "poppack/export.hpp"

namespace poppack {

/// A 128-bit hash. It is used for a program's hash, which identifies what was compiled (see
/// Descriptor::hash), and for a section's digest, which identifies the section's bytes.
struct POPPACK_API Hash {
  std::uint64_t high = 0;
  std::uint64_t low = 0;

  constexpr Hash() = default;
  /// Zero-extends a 64-bit hash.
  constexpr Hash(std::uint64_t value) : low(value) {}
  constexpr Hash(std::uint64_t highBits, std::uint64_t lowBits) : high(highBits), low(lowBits) {}

  /// Parses 1 to 32 hex digits, with or without "0x". Throws Error(InvalidArgument) for other text.
  static Hash fromHex(std::string_view text);
  /// 32 lower-case digits, the most significant first.
  [[nodiscard]] std::string toHex() const;

  friend constexpr auto operator<=>(const Hash&, const Hash&) = default;
};

POPPACK_API std::ostream& operator<<(std::ostream& out, const Hash& hash);

}  // namespace poppack

template <>
struct std::hash<poppack::Hash> {
  std::size_t operator()(const poppack::Hash& key) const noexcept { return key.high ^ key.low; }
};
