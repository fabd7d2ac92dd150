#pragma once

#include <memory>
#include <vector>

#include "opencl/shared/compiled.hpp"
#include "opencl/shared/key.hpp"

namespace poppack::opencl::detail {

/// A build's part for one device. It holds no reference to anything in the driver.
struct Variant {
  cl_device_id device;
  std::shared_ptr<const Inputs> inputs;
  ProgramKey key;
  /// Without its binary, which the driver has by now.
  Compiled compiled{};
};

struct BuildOutcome {
  /// Of clBuildProgram.
  cl_int status = CL_SUCCESS;
  /// Set on a hit, and the program that was given is then untouched.
  Owned<cl_program> fromBinaries{};
  /// One for each device, or none if the build failed or could not be cached.
  std::vector<Variant> variants{};
};

/// Makes a program from cached binaries if every device has one, and otherwise builds `program`,
/// which was made from `inputs`, and stores the result. `devices` must not repeat.
BuildOutcome buildThroughCache(const Driver& driver, const cache::Cache& cache, cl_program program,
                               const Devices& devices, const std::shared_ptr<const Inputs>& inputs);

/// Whether the headers and the environment are still as they were when the key was made.
bool isStillCurrent(const Driver& driver, const Variant& variant);

}  // namespace poppack::opencl::detail
