#pragma once

#include <filesystem>
#include <string>

#include "poppack/source.hpp"
#include "support/export.hpp"

namespace poppack::detail {

/// What messages call `input`.
POPPACK_SUPPORT std::string nameOf(const Input& input);

/// Null unless `input` is a path, and all of that file.
POPPACK_SUPPORT const std::filesystem::path* pathOf(const Input& input) noexcept;

}  // namespace poppack::detail
