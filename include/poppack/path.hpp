#pragma once

#include <concepts>
#include <filesystem>
#include <string_view>

#include "poppack/export.hpp"

namespace poppack::detail {

/// Takes the text as UTF-8 on Windows too, where each standard library has its own idea.
POPPACK_API std::filesystem::path pathOfText(std::string_view text);

template <typename P>
std::filesystem::path toPath(const P& path) {
  if constexpr (std::convertible_to<const P&, std::string_view>) {
    return pathOfText(path);
  } else {
    return std::filesystem::path(path);
  }
}

}  // namespace poppack::detail
