#include <cstdlib>

#include "opencl/library/on_device.hpp"

namespace poppack::test {
namespace {

// The loader puts a platform with a GPU first.
class OpenclGpu : public OnDevice {
 protected:
  void SetUp() override {
    cl_platform_id platform = nullptr;
    ASSERT_EQ(clGetPlatformIDs(1, &platform, nullptr), CL_SUCCESS);
    if (clGetDeviceIDs(platform, CL_DEVICE_TYPE_GPU, 1, devices.data(), nullptr) != CL_SUCCESS) {
      ASSERT_EQ(std::getenv("REQUIRE_GPU"), nullptr);
      GTEST_SKIP() << "OpenCL has no GPU";
    }
    context = clCreateContext(nullptr, 1, devices.data(), nullptr, nullptr, nullptr);
    queues[0] = clCreateCommandQueueWithProperties(context, devices[0], nullptr, nullptr);
  }
};

TEST_F(OpenclGpu, RunsAProgramAfterAMissAndAfterAHit) {
  for (const bool isHit : {false, true}) {
    for (const int value : {5, 6}) {
      const opencl::Program program = opencl::build(cache, context, fillWith(value));
      EXPECT_EQ(program.isFromBinary(), isHit);
      EXPECT_EQ(run(program), value);
    }
  }
}

TEST_F(OpenclGpu, RunsASavedProgramFromItsBinary) {
  const std::string file = fileOf([&](Writer& out) {
    opencl::saveProgram(out, "net", opencl::build(cache, context, fillWith(5)));
  });
  const opencl::Program program = opencl::loadProgram(Reader(memory(file)), "net", context);
  EXPECT_TRUE(program.isFromBinary());
  EXPECT_EQ(run(program), 5);
}

TEST_F(OpenclGpu, AFailedBuildGivesTheCompilersLog) {
  EXPECT_ERROR(opencl::build(cache, context, {.source = "kernel void f() { absent = 1; }"}), Driver,
               "absent");
}

TEST_F(OpenclGpu, GetsEveryByteOfALargeUploadUnlessOneIsDamaged) {
  const std::string bytes = noise(150 * kMiB + 3);
  std::string file = fileOf([&](Writer& out) { out.addOpaque({.name = "w"}, bytes); });
  const auto upload = [&] {
    return std::shared_ptr<_cl_mem>(
        opencl::upload(queues[0], Reader(memory(file)).opaque("w"), CL_MEM_READ_WRITE),
        clReleaseMemObject);
  };
  EXPECT_TRUE(download(upload().get(), bytes.size()) == bytes);
  file[100 * kMiB] ^= 1;
  EXPECT_ERROR(upload(), Corrupt, "checksum");
}

}  // namespace
}  // namespace poppack::test
