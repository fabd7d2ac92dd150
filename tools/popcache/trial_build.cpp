#include "popcache/trial_build.hpp"

#include <stdexcept>

#ifdef POPPACK_WITH_OPENCL

#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>

#include <array>
#include <span>

#include "common/text.hpp"
#include "os/programs/shared_library.hpp"
#include "support/fail.hpp"

// popcache does not link the loader, so that it runs where there is none.
#define POPPACK_CL(name) loader.function<decltype(name)>(#name)

namespace poppack::tools {
namespace {

void buildTwice(const os::SharedLibrary& loader, cl_device_id device, const std::string& name) {
  const auto require = [&](cl_int status, const char* call) {
    if (status == CL_SUCCESS) return;
    throw std::runtime_error(call + (" gave " + std::to_string(status)) + " for " + name);
  };
  cl_int status = CL_SUCCESS;
  cl_context context = POPPACK_CL(clCreateContext)(nullptr, 1, &device, nullptr, nullptr, &status);
  require(status, "clCreateContext");
  for (int turn = 0; turn < 2; ++turn) {
    const char* source = "kernel void trial(global int* out) { *out = 1; }";
    cl_program program =
        POPPACK_CL(clCreateProgramWithSource)(context, 1, &source, nullptr, &status);
    require(status, "clCreateProgramWithSource");
    require(POPPACK_CL(clBuildProgram)(program, 0, nullptr, "", nullptr, nullptr),
            "clBuildProgram");
    POPPACK_CL(clReleaseProgram)(program);
  }
  POPPACK_CL(clReleaseContext)(context);
}

}  // namespace

void buildTwiceOnEachDevice(const std::function<void(const std::string&)>& afterEach) {
  const os::SharedLibrary loader =
      detail::withContext("there is no loader", [] { return os::SharedLibrary("libOpenCL.so.1"); });
  constexpr cl_uint kMost = 64;
  std::array<cl_platform_id, kMost> platforms{};
  cl_uint platformCount = 0;
  POPPACK_CL(clGetPlatformIDs)(kMost, platforms.data(), &platformCount);
  bool any = false;
  for (cl_platform_id platform : std::span(platforms).first(std::min(platformCount, kMost))) {
    std::array<cl_device_id, kMost> devices{};
    cl_uint count = 0;
    POPPACK_CL(clGetDeviceIDs)(platform, CL_DEVICE_TYPE_ALL, kMost, devices.data(), &count);
    for (cl_device_id device : std::span(devices).first(std::min(count, kMost))) {
      std::array<char, 1024> name{};
      POPPACK_CL(clGetDeviceInfo)(device, CL_DEVICE_NAME, name.size() - 1, name.data(), nullptr);
      buildTwice(loader, device, quote(name.data()));
      afterEach(quote(name.data()));
      any = true;
    }
  }
  if (!any) throw std::runtime_error("the loader finds no device: is a driver installed?");
}

}  // namespace poppack::tools

#else

void poppack::tools::buildTwiceOnEachDevice(const std::function<void(const std::string&)>&) {
  throw std::runtime_error("this popcache was built without OpenCL");
}

#endif
