#pragma once

#include <string>
#include <string_view>

#include "support/text.hpp"
#include "support/urls.hpp"

namespace poppack::remote::detail {

using poppack::detail::lowerCase;
using poppack::detail::schemeAsWritten;
using poppack::detail::trimmed;

inline std::string schemeOf(std::string_view text) {
  return lowerCase(std::string(schemeAsWritten(text)));
}

}  // namespace poppack::remote::detail
