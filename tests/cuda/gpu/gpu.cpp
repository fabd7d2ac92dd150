#include "gpu.hpp"

#include <array>
#include <cstdlib>
#include <stdexcept>

#include "os/programs/shared_library.hpp"

namespace poppack::test {
namespace {

// The types of the arguments must be exactly those of cuda.h.
template <typename... Arguments>
void call(const char* name, Arguments... arguments) {
  static const os::SharedLibrary kDriver("libcuda.so.1");
  if (const int status = kDriver.function<int(Arguments...)>(name)(arguments...); status != 0) {
    throw std::runtime_error(name + (" gave " + std::to_string(status)));
  }
}

int firstGpu() {
  int device = 0;
  call("cuInit", 0U);
  call("cuDeviceGet", &device, 0);
  return device;
}

}  // namespace

bool useGpu() {
  int device = 0;
  try {
    device = firstGpu();
  } catch (const std::exception&) {
    if (std::getenv("REQUIRE_GPU") != nullptr) throw;
    return false;
  }
  void* context = nullptr;
  call("cuDevicePrimaryCtxRetain", &context, device);
  call("cuCtxSetCurrent", context);
  const std::filesystem::path nvrtc = POPPACK_CUDA_KIT "/nvidia/cu13/lib/libnvrtc.so.13";
  if (std::filesystem::exists(nvrtc)) setenv("POPPACK_NVRTC", nvrtc.c_str(), 0);
  return true;
}

int capabilityOfGpu() {
  int major = 0;
  int minor = 0;
  call("cuDeviceComputeCapability", &major, &minor, firstGpu());
  return 10 * major + minor;
}

std::vector<float> launch(CUfunc_st* kernel, std::vector<float> values) {
  const std::size_t size = values.size() * sizeof(float);
  std::uint64_t memory = 0;
  call("cuMemAlloc_v2", &memory, size);
  call("cuMemcpyHtoD_v2", memory, values.data(), size);
  std::array<void*, 1> arguments{&memory};
  void* const none = nullptr;
  call("cuLaunchKernel", kernel, 1U, 1U, 1U, static_cast<unsigned>(values.size()), 1U, 1U, 0U, none,
       arguments.data(), none);
  call("cuMemcpyDtoH_v2", values.data(), memory, size);
  call("cuMemFree_v2", memory);
  return values;
}

}  // namespace poppack::test
