#pragma once

#include <string>
#include <string_view>

#include "support/text.hpp"

namespace poppack::remote::detail {

using poppack::detail::lowerCase;
using poppack::detail::trimmed;

/// What comes before "://", or empty if `text` does not start as a URL does.
std::string_view schemeAsWritten(std::string_view text) noexcept;
inline std::string schemeOf(std::string_view text) {
  return lowerCase(std::string(schemeAsWritten(text)));
}

}  // namespace poppack::remote::detail
