#pragma once

#include <fmt/format.h>

#include <charconv>
#include <optional>
#include <string>
#include <string_view>

#include "poppack/hash.hpp"
#include "support/export.hpp"

template <>
struct fmt::formatter<poppack::Hash> : formatter<std::string> {
  auto format(const poppack::Hash& hash, format_context& context) const {
    return formatter<std::string>::format(hash.toHex(), context);
  }
};

namespace poppack::detail {

/// `describe(item)` for each item, with `separator` between.
std::string join(const auto& items, std::string_view separator, const auto& describe) {
  std::string out;
  std::string_view before;
  for (const auto& item : items) {
    out.append(before).append(describe(item));
    before = separator;
  }
  return out;
}

/// Nothing unless all of `text` is one number that a T can hold.
template <typename T>
std::optional<T> parseNumber(std::string_view text) noexcept {
  T number{};
  const auto [end, problem] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (problem != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return number;
}

/// Without the blanks and line ends around it.
POPPACK_SUPPORT std::string_view trimmed(std::string_view text) noexcept;

/// Changes ASCII letters alone, whatever the program's locale.
POPPACK_SUPPORT std::string lowerCase(std::string text);

POPPACK_SUPPORT bool isUtf8(std::string_view text) noexcept;

/// The most bytes in an error or a warning, which may quote anything that a user passed.
inline constexpr std::size_t kLongestMessage = 4000;

/// `text`, or if it has over `limit` bytes its two ends, with a note of how much is left out.
POPPACK_SUPPORT std::string shortened(std::string_view text, std::size_t limit);

/// `text` with whatever could steer a terminal or reorder a line written as an escape.
POPPACK_SUPPORT std::string printable(std::string_view text);

/// printable() in double quotes, with quotes and backslashes escaped too.
POPPACK_SUPPORT std::string quote(std::string_view text);

}  // namespace poppack::detail
