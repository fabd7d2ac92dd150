#pragma once

#include <string>

#include "poppack/target.hpp"

namespace poppack::detail {

/// The target's "arch", or empty if it states none.
inline std::string archOf(const Target& target) {
  const auto arch = target.properties.find("arch");
  return arch == target.properties.end() ? "" : arch->second;
}

}  // namespace poppack::detail
