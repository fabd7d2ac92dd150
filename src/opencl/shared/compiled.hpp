#pragma once

#include <set>
#include <string>

#include "opencl/shared/answers.hpp"

namespace poppack::opencl::detail {

/// Kernels with the work sizes that they were run with, as text.
using Launches = std::set<std::string>;

/// Tells build options apart, and is too short to give away a value in them.
std::string hashOfOptions(std::string_view options);

/// What a cache entry holds for one kind of device.
struct Compiled {
  View binary;
  Answers answers;
  /// Of the options as they were given, with their directories.
  std::string optionsHash;
  /// Those whose code the binary has.
  Launches launches{};

  /// Throws an Error if it is some other entry.
  static Compiled from(const cache::Entry& entry);
  void writeTo(Writer& entry) const;
};

}  // namespace poppack::opencl::detail
