#include "opencl/library/loader.hpp"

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
  const Devices listed = all.items<cl_device_id>();
  return inOrderOf(listed, devices.empty() ? listed : devices);
}

}  // namespace poppack::opencl::detail
