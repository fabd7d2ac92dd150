#pragma once

#include "opencl/shared/driver.hpp"

namespace poppack::opencl::detail {

/// The functions of the OpenCL library that the program is linked with.
const Driver& loader();

/// `devices` without repeats, or else all of the context's.
Devices chooseDevices(cl_context context, const Devices& devices);

}  // namespace poppack::opencl::detail
