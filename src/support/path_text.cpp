#include <algorithm>

#include "support/fail.hpp"
#include "support/path_text.hpp"

namespace poppack::detail {
namespace {

constexpr bool kPathsAreBytes = sizeof(std::filesystem::path::value_type) == 1;

}  // namespace

std::filesystem::path pathOfText(std::string_view text) {
  if constexpr (kPathsAreBytes) return {text.begin(), text.end()};
  if (!isUtf8(text)) fail(ErrorCode::InvalidArgument, "the path {} is not UTF-8", quote(text));
  return std::u8string(text.begin(), text.end());
}

std::string toText(const std::filesystem::path& path) {
  if constexpr (kPathsAreBytes) return path.string();
  try {
    const std::u8string utf8 = path.u8string();
    std::string text(utf8.begin(), utf8.end());
    std::ranges::replace(text, '\\', '/');
    return text;
  } catch (const std::system_error&) {
    fail(ErrorCode::InvalidArgument, "a path is not valid Unicode");
  }
}

}  // namespace poppack::detail
