#pragma once

#include "opencl/shared/cached_build.hpp"

// PoCL compiles a kernel again at its first run with each work size, and keeps that code in a
// folder of its own. A program's binary is whatever that folder held when the binary was first
// asked for. So the code of later runs comes only from a twin: a new program of the same source.
namespace poppack::opencl::detail {

/// As clBuildProgram's user data, tells the layer to pass a twin's build on.
inline constexpr std::uintptr_t kTwinMark = 0x7769'6e74'7470'6f70;

bool compilesAtLaunch(const Driver& driver, cl_device_id device);

/// The binary of a twin, or nothing if that would not have the code of the variant's launches.
std::optional<View> binaryOfTwin(const Driver& driver, const Variant& variant);

/// Gives the variant's entry the code of `launches`, which must have begun to run; without any, of
/// whatever has run. Whether the entry gained code. Throws DriverError.
bool upgradeEntry(const Driver& driver, const cache::Cache& cache, const Variant& variant,
                  const Launches& launches);

}  // namespace poppack::opencl::detail
