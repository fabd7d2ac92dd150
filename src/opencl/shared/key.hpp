#pragma once

#include "opencl/shared/device.hpp"
#include "opencl/shared/environment.hpp"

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
  DriverKind driver = DriverKind::Unknown;
  bool usesFileName = false;
};

/// All that could change what `device` makes of `inputs`, as of now. Throws Uncacheable.
ProgramKey makeKey(const Driver& driver, const Inputs& inputs, cl_device_id device);

}  // namespace poppack::opencl::detail
