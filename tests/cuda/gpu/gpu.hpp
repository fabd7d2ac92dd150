#pragma once

#include <vector>

#include "poppack/cuda.hpp"

namespace poppack::test {

/// Makes the first GPU's context current on this thread, and chooses the tests' NVRTC unless
/// POPPACK_NVRTC is set. Gives false if there is no driver or no GPU, unless REQUIRE_GPU is set.
bool useGpu();

/// Such as 90 for sm_90.
int capabilityOfGpu();

/// Runs a kernel whose one argument points at `values`, with a thread for each, and gives the
/// result.
std::vector<float> launch(CUfunc_st* kernel, std::vector<float> values);

}  // namespace poppack::test
