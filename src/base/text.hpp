#pragma once

#include <charconv>
#include <locale>
#include <new>
#include <optional>
#include <sstream>
#include <string>
#include <string_view>

#include "poppack/export.hpp"

namespace poppack::detail {

/// Streams `parts` into a string, whatever the program's locale.
std::string concat(const auto&... parts) {
  std::ostringstream out;
  // Otherwise a failed allocation would cut the text short, in silence.
  out.exceptions(std::ios::badbit);
  out.imbue(std::locale::classic());
  try {
    (out << ... << parts);
  } catch (const std::ios::failure&) {
    throw std::bad_alloc();  // libc++ has swallowed the original.
  }
  return std::move(out).str();
}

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
POPPACK_API std::string_view trimmed(std::string_view text) noexcept;

/// Changes ASCII letters alone, whatever the program's locale.
POPPACK_API std::string lowerCase(std::string text);

POPPACK_API bool isUtf8(std::string_view text) noexcept;

/// The most bytes in an error or a warning, which may quote anything that a user passed.
inline constexpr std::size_t kLongestMessage = 4000;

/// `text`, or if it has over `limit` bytes its two ends, with a note of how much is left out.
POPPACK_API std::string shortened(std::string_view text, std::size_t limit);

/// `text` with whatever could steer a terminal or reorder a line written as an escape.
POPPACK_API std::string printable(std::string_view text);

/// printable() in double quotes, with quotes and backslashes escaped too.
POPPACK_API std::string quote(std::string_view text);

}  // namespace poppack::detail
