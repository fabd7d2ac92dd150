#include <thread>

#include "opencl/library/on_device.hpp"
#include "poppack/cache_upkeep.hpp"

namespace poppack::test {
namespace {

using Build = OnDevice;

TEST_F(Build, CompilesOnceForEachKindOfDevice) {
  EXPECT_FALSE(opencl::build(cache, context, fillWith(1), {devices[1], devices[0]}).isFromBinary());
  EXPECT_EQ(cache::stats(cache).entries, 2U);
  const opencl::Program again = opencl::build(cache, context, fillWith(1));
  EXPECT_TRUE(again.isFromBinary());
  EXPECT_EQ(run(again, 0), 1);
  EXPECT_EQ(run(again, 1), 1);
}

TEST_F(Build, KeepsTheLogForAHit) {
  const opencl::Code code{.source = "#warning mind the gap\nkernel void fill() {}"};
  for (const bool hit : {false, true}) {
    const opencl::Program program = opencl::build(cache, context, code, {devices[0]});
    EXPECT_EQ(program.isFromBinary(), hit);
    EXPECT_THAT(program.buildLog(devices[0]), HasSubstr("mind the gap"));
  }
}

TEST_F(Build, AFailureGivesItsLogAsTextAndStoresNothing) {
  try {
    opencl::build(cache, context, {.source = "#error too \x1b[2J wide"});
    FAIL();
  } catch (const opencl::DriverError& error) {
    EXPECT_EQ(error.status(), CL_BUILD_PROGRAM_FAILURE);
    EXPECT_EQ(error.code(), ErrorCode::Driver);
    EXPECT_THAT(error.what(), HasSubstr(" wide"));
    EXPECT_THAT(error.what(), Not(HasSubstr("\x1b")));
  }
  EXPECT_EQ(cache::stats(cache).entries, 0U);
}

TEST_F(Build, RefusesWhatItCannotMean) {
  EXPECT_ERROR(opencl::build(cache, context, {}), InvalidArgument, "source or IL");
  EXPECT_ERROR(opencl::build(cache, nullptr, fillWith(1)), Driver, "CL_INVALID_CONTEXT");
  EXPECT_ERROR(opencl::build(cache, context, {.il = {std::byte{1}}}), Driver, "WithIL");
}

TEST_F(Build, CaptureAddsTheCodeOfLaunchesAlsoAfterAHit) {
  for (const std::size_t size : {4U, 8U}) {
    const opencl::Program program = opencl::build(cache, context, fillWith(2), {devices[1]});
    const std::uint64_t before = cache::stats(cache).bytes;
    EXPECT_EQ(run(program, 1, size), 2);
    program.capture();
    EXPECT_GT(cache::stats(cache).bytes, before);
  }
  EXPECT_EQ(cache::stats(cache).entries, 1U);
}

TEST_F(Build, ThreadsShareOneCompile) {
  std::atomic<int> compiled = 0;
  {
    std::array<std::jthread, 4> threads;
    for (std::jthread& thread : threads) {
      thread = std::jthread(
          [&] { compiled += opencl::build(cache, context, fillWith(3)).isFromBinary() ? 0 : 1; });
    }
  }
  EXPECT_EQ(compiled, 1);
}

}  // namespace
}  // namespace poppack::test
