#pragma once

#include <CL/cl.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <span>

inline void require(int status, const char* what) {
  if (status == 0) return;
  std::fprintf(stderr, "%s failed with %d\n", what, status);
  std::exit(1);
}

/// The first OpenCL device, until the program ends.
struct Device {
  Device() {
    cl_platform_id platform = nullptr;
    cl_device_id device = nullptr;
    cl_int status = CL_SUCCESS;
    require(clGetPlatformIDs(1, &platform, nullptr), "clGetPlatformIDs");
    require(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, nullptr), "clGetDeviceIDs");
    context = clCreateContext(nullptr, 1, &device, nullptr, nullptr, &status);
    require(status, "clCreateContext");
    queue = clCreateCommandQueue(context, device, 0, &status);
    require(status, "clCreateCommandQueue");
    ready = std::chrono::steady_clock::now();
  }

  cl_mem upload(auto& values) const {
    cl_int status = CL_SUCCESS;
    cl_mem buffer = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, std::span(values).size_bytes(),
                                   values.data(), &status);
    require(status, "clCreateBuffer");
    return buffer;
  }

  void download(cl_mem buffer, auto& values) const {
    require(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, std::span(values).size_bytes(),
                                values.data(), 0, nullptr, nullptr),
            "clEnqueueReadBuffer");
  }

  /// Since the device was ready, and since before the first OpenCL call.
  void printTimeSoFar() const {
    using Milliseconds = std::chrono::duration<double, std::milli>;
    const auto now = std::chrono::steady_clock::now();
    std::printf("%.1f ms to the first result, %.1f with the driver's start\n",
                Milliseconds(now - ready).count(), Milliseconds(now - start).count());
  }

  std::chrono::steady_clock::time_point start = std::chrono::steady_clock::now();
  std::chrono::steady_clock::time_point ready;
  cl_context context = nullptr;
  cl_command_queue queue = nullptr;
};
