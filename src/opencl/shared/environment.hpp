#pragma once

#include <string>
#include <vector>

#include "poppack/attribute.hpp"

namespace poppack::opencl::detail {

/// The environment variables that may steer a driver's compiler.
struct Switches {
  Attributes now;
  /// Other values that they have been seen with in this process. A driver may have kept those.
  Attribute::List earlier;
  /// Build options among all of these.
  std::vector<std::string> options;
  std::vector<std::string> includeDirectories;
};

/// PoCL's own, or else those of every driver that is known. Safe to call from any thread.
Switches readSwitches(bool isPocl);

/// Where PoCL writes a program's source, to compile it as a file.
std::string poclSourceDirectory();
bool poclKeepsItsCache();

}  // namespace poppack::opencl::detail
