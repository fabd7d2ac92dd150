#pragma once

#include <array>

#include "poppack/opencl.hpp"
#include "support/support.hpp"

namespace poppack::test {

inline opencl::Code fillWith(int value) {
  return {.source = "kernel void fill(global int* out) { out[get_global_id(0)] = N; }",
          .options = "-DN=" + std::to_string(value)};
}

/// A context of two kinds of PoCL device, and an empty cache.
class OnDevice : public testing::Test {
 protected:
  // PoCL reads its environment once in a process.
  static void SetUpTestSuite() {
    static const TempDir kPoclCache;
    ::setenv("POCL_CACHE_DIR", kPoclCache.path().c_str(), 1);
    ::setenv("POCL_DEVICES", "pthread basic", 1);
  }

  void SetUp() override {
    cl_platform_id platform = nullptr;
    ASSERT_EQ(clGetPlatformIDs(1, &platform, nullptr), CL_SUCCESS);
    ASSERT_EQ(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 2, devices.data(), nullptr), CL_SUCCESS);
    context = clCreateContext(nullptr, 2, devices.data(), nullptr, nullptr, nullptr);
    for (std::size_t i = 0; i < 2; ++i) {
      queues[i] = clCreateCommandQueueWithProperties(context, devices[i], nullptr, nullptr);
    }
  }

  void TearDown() override {
    for (cl_command_queue queue : queues) clReleaseCommandQueue(queue);
    clReleaseContext(context);
  }

  std::shared_ptr<_cl_mem> newBuffer(std::size_t size) const {
    return {clCreateBuffer(context, 0, size, nullptr, nullptr), clReleaseMemObject};
  }

  std::string download(cl_mem buffer, std::size_t size, std::size_t device = 0) const {
    std::string bytes(size, '\0');
    EXPECT_EQ(clEnqueueReadBuffer(queues[device], buffer, CL_TRUE, 0, size, bytes.data(), 0,
                                  nullptr, nullptr),
              CL_SUCCESS);
    return bytes;
  }

  /// What the kernel "fill" writes, if that is below 128.
  int run(const opencl::Program& program, std::size_t device = 0, std::size_t size = 4) const {
    const auto buffer = newBuffer(size * sizeof(int));
    cl_mem handle = buffer.get();
    cl_kernel kernel = clCreateKernel(program.get(), "fill", nullptr);
    clSetKernelArg(kernel, 0, sizeof(void*), &handle);
    EXPECT_EQ(clEnqueueNDRangeKernel(queues[device], kernel, 1, nullptr, &size, &size, 0, nullptr,
                                     nullptr),
              CL_SUCCESS);
    const char result = download(handle, 1, device).front();
    clReleaseKernel(kernel);
    return result;
  }

  TempDir dir;
  cache::Cache cache{{.directory = dir / "cache"}};
  std::array<cl_device_id, 2> devices{};
  std::array<cl_command_queue, 2> queues{};
  cl_context context = nullptr;
};

}  // namespace poppack::test
