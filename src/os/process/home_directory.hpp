#pragma once

#include <filesystem>
#include <string>

#include "support/export.hpp"

namespace poppack::os {

/// That of `user`, or $HOME if `user` is empty. Empty if there is none.
POPPACK_SUPPORT std::filesystem::path homeDirectory(const std::string& user);

}  // namespace poppack::os
