#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "support/json_tree.hpp"

namespace poppack::convert {

/// The limit of the safetensors library on a header. It serves for an index too.
inline constexpr std::uint64_t kLongestJson = 100'000'000;

/// Refuses repeated keys, which readers settle in different ways, and deep nesting. Errors call the
/// text `what`.
detail::JsonTree parseJsonObject(std::string_view text, std::string_view what);

std::string jsonString(std::string_view text);

}  // namespace poppack::convert
