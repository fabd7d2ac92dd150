#pragma once

#include <functional>
#include <string>
#include <string_view>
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

/// The variables of all drivers, as they are now and as they were for each earlier Environment.
class Environment {
 public:
  using Filter = std::function<bool(std::string_view name, const Attribute& value)>;

  /// Safe to call from any thread.
  static Environment read();

  Switches select(const Filter& counts) const;

 private:
  Attributes now_;
  /// Oldest first, without repeats. `now_` is among them.
  std::vector<Attributes> seen_;
};

/// Where PoCL writes a program's source, to compile it as a file.
std::string poclSourceDirectory();
bool poclKeepsItsCache();

}  // namespace poppack::opencl::detail
