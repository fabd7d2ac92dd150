#pragma once

#include <locale>
#include <sstream>
#include <string>
#include <string_view>

namespace poppack::detail {

/// Streams `parts` into a string, whatever the program's locale.
std::string concat(const auto&... parts) {
  std::ostringstream out;
  // Otherwise a failed allocation would cut the text short, in silence.
  out.exceptions(std::ios::badbit);
  out.imbue(std::locale::classic());
  (out << ... << parts);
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

bool isUtf8(std::string_view text) noexcept;

/// `text` with whatever could steer a terminal or reorder a line written as an escape.
std::string printable(std::string_view text);

/// printable() in double quotes, with quotes and backslashes escaped too.
std::string quote(std::string_view text);

}  // namespace poppack::detail
