#pragma once

#include "opencl/shared/driver.hpp"

// An OpenCL layer that builds programs through the cache.
//
// The program's cl_program is always the driver's own, made from its source. On a hit that is left
// unbuilt, and a stand-in made from the binary, which the program never sees, makes its kernels.
namespace poppack::opencl::layer {

using namespace detail;

/// The next layer, or the loader.
const Driver& next();

const cache::Cache& sharedCache();

// Each puts its functions into the layer's table, which starts as a copy of next().
void interceptObjects(Driver& table);
void interceptBuilds(Driver& table);
void interceptQueries(Driver& table);
void interceptLaunches(Driver& table);

/// Puts `ours` in the place of a function, if the loader has that.
template <typename Function>
void intercept(Function& slot, std::type_identity_t<Function> ours) {
  if (slot != nullptr) slot = ours;
}

/// Answers a clGet...Info call as a driver would.
cl_int reply(const Answer& answer, std::size_t size, void* value, std::size_t* sizeReturned);

}  // namespace poppack::opencl::layer
