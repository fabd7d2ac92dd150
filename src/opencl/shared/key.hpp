#pragma once

#include "opencl/shared/driver.hpp"

namespace poppack::opencl::detail {

/// What the program gives to a build.
struct Inputs {
  Code code;
  /// Specialisation constants of the IL, by number.
  Attributes constants{};
  /// Whether the build leaves out some of the program's devices, which changes what drivers answer.
  bool someDevicesOnly = false;
};

struct ProgramKey {
  cache::Key fields;
  bool usesFileName = false;
};

/// All that could change what `device` makes of `inputs`, as of now. Throws Uncacheable.
ProgramKey makeKey(const Driver& driver, const Inputs& inputs, cl_device_id device);

/// Throws DriverError.
Target describeDevice(const Driver& driver, cl_device_id device);

bool isPocl(const Target& device);

}  // namespace poppack::opencl::detail
