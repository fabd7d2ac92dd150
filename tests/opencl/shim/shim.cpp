// A layer that stands between Poppack and PoCL, to count compiles and to play other drivers.
//
//   SHIM_LOG       a file that gains a line for each build of source or IL
//   SHIM_REFUSE    a file: while it exists, binaries are refused
//   SHIM_DRIVER    the driver's version
//   SHIM_PLATFORM  the platform's name
//
// Its IL is OpenCL C, since Debian's PoCL reads no SPIR-V.

#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_layer.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>

namespace {

cl_icd_dispatch below;
cl_icd_dispatch shimTable;

cl_int answer(const void* bytes, std::size_t count, std::size_t room, void* value,
              std::size_t* sizeReturned) {
  if (value != nullptr && room < count) return CL_INVALID_VALUE;
  if (value != nullptr) std::memcpy(value, bytes, count);
  if (sizeReturned != nullptr) *sizeReturned = count;
  return CL_SUCCESS;
}

cl_int buildProgram(cl_program program, cl_uint count, const cl_device_id* devices,
                    const char* options, void (*notify)(cl_program, void*), void* data) {
  std::size_t sourceSize = 0;
  below.clGetProgramInfo(program, CL_PROGRAM_SOURCE, 0, nullptr, &sourceSize);
  // A twin has a callback, and finds its code in PoCL's own cache.
  if (const char* log = std::getenv("SHIM_LOG"); log != nullptr && sourceSize > 1) {
    std::ofstream(log, std::ios::app) << (notify == nullptr ? "compile\n" : "twin\n");
  }
  return below.clBuildProgram(program, count, devices, options, notify, data);
}

cl_program createWithBinary(cl_context context, cl_uint count, const cl_device_id* devices,
                            const std::size_t* sizes, const unsigned char** binaries,
                            cl_int* statuses, cl_int* status) {
  const char* sign = std::getenv("SHIM_REFUSE");
  if (sign == nullptr || !std::filesystem::exists(sign)) {
    return below.clCreateProgramWithBinary(context, count, devices, sizes, binaries, statuses,
                                           status);
  }
  if (status != nullptr) *status = CL_INVALID_BINARY;
  return nullptr;
}

cl_program createWithIl(cl_context context, const void* il, std::size_t size, cl_int* status) {
  const char* source = static_cast<const char*>(il);
  return below.clCreateProgramWithSource(context, 1, &source, &size, status);
}

cl_int getDeviceInfo(cl_device_id device, cl_device_info what, std::size_t room, void* value,
                     std::size_t* sizeReturned) {
  const char* text = what == CL_DRIVER_VERSION ? std::getenv("SHIM_DRIVER") : nullptr;
  return text == nullptr ? below.clGetDeviceInfo(device, what, room, value, sizeReturned)
                         : answer(text, std::strlen(text) + 1, room, value, sizeReturned);
}

cl_int getPlatformInfo(cl_platform_id platform, cl_platform_info what, std::size_t room,
                       void* value, std::size_t* sizeReturned) {
  const char* text = what == CL_PLATFORM_NAME ? std::getenv("SHIM_PLATFORM") : nullptr;
  return text == nullptr ? below.clGetPlatformInfo(platform, what, room, value, sizeReturned)
                         : answer(text, std::strlen(text) + 1, room, value, sizeReturned);
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

cl_int clGetLayerInfo(cl_layer_info what, std::size_t room, void* value,
                      std::size_t* sizeReturned) {
  const cl_layer_api_version version = CL_LAYER_API_VERSION_100;
  return what == CL_LAYER_API_VERSION ? answer(&version, sizeof version, room, value, sizeReturned)
                                      : CL_INVALID_VALUE;
}

cl_int clInitLayer(cl_uint entries, const cl_icd_dispatch* target, cl_uint* entriesReturned,
                   const cl_icd_dispatch** tableReturned) {
  const std::size_t size = std::min(entries * sizeof(void*), sizeof below);
  std::memcpy(&below, target, size);
  shimTable = below;
  shimTable.clBuildProgram = buildProgram;
  shimTable.clCreateProgramWithBinary = createWithBinary;
  shimTable.clCreateProgramWithIL = createWithIl;
  shimTable.clGetDeviceInfo = getDeviceInfo;
  shimTable.clGetPlatformInfo = getPlatformInfo;
  *entriesReturned = static_cast<cl_uint>(size / sizeof(void*));
  *tableReturned = &shimTable;
  return CL_SUCCESS;
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
