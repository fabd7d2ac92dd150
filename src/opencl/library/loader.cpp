#include "opencl/library/loader.hpp"

#include <algorithm>

namespace poppack::opencl::detail {

const Driver& loader() {
  static const Driver kTable = [] {
    Driver table{};
    table.clGetPlatformInfo = clGetPlatformInfo;
    table.clGetDeviceInfo = clGetDeviceInfo;
    table.clCreateContext = clCreateContext;
    table.clReleaseContext = clReleaseContext;
    table.clCreateProgramWithSource = clCreateProgramWithSource;
    table.clCreateProgramWithIL = clCreateProgramWithIL;
    table.clCreateProgramWithBinary = clCreateProgramWithBinary;
    table.clBuildProgram = clBuildProgram;
    table.clGetProgramInfo = clGetProgramInfo;
    table.clGetProgramBuildInfo = clGetProgramBuildInfo;
    table.clReleaseProgram = clReleaseProgram;
    table.clCreateKernelsInProgram = clCreateKernelsInProgram;
    table.clGetKernelInfo = clGetKernelInfo;
    table.clGetKernelArgInfo = clGetKernelArgInfo;
    table.clReleaseKernel = clReleaseKernel;
    return table;
  }();
  return kTable;
}

Devices chooseDevices(cl_context context, const Devices& devices) {
  const Answer all = ask(clGetContextInfo, context, CL_CONTEXT_DEVICES);
  check(all.status, "clGetContextInfo");
  Devices chosen;
  for (cl_device_id device : devices.empty() ? all.items<cl_device_id>() : devices) {
    if (std::ranges::find(chosen, device) == chosen.end()) chosen.push_back(device);
  }
  return chosen;
}

}  // namespace poppack::opencl::detail
