#pragma once

#include <string>
#include <string_view>

namespace poppack::remote::detail {

std::string lowerCase(std::string text);
/// Without the blanks and line ends around it.
std::string_view trimmed(std::string_view text) noexcept;

/// What comes before "://", or empty if `text` does not start as a URL does.
std::string_view schemeAsWritten(std::string_view text) noexcept;
inline std::string schemeOf(std::string_view text) {
  return lowerCase(std::string(schemeAsWritten(text)));
}

}  // namespace poppack::remote::detail
