#pragma once

#include <filesystem>
#include <string>

#include "poppack/path.hpp"
#include "support/export.hpp"

// Text becomes a path only by toPath(), and a path text only by toText(): on Windows, the standard
// library's own conversions may take another encoding.
namespace poppack::detail {

/// Its bytes, or on Windows its UTF-8 with "/" between the levels, as names in files have.
POPPACK_SUPPORT std::string toText(const std::filesystem::path& path);

}  // namespace poppack::detail

namespace poppack {
using detail::toPath;
using detail::toText;
}  // namespace poppack
