#include <cstdlib>

#include "opencl/layer/layered.hpp"

namespace poppack::test {
namespace {

class LayerOnGpu : public Layered {
 protected:
  void SetUp() override {
    if (play("opencl_probe gpu").status != 0) {
      ASSERT_EQ(std::getenv("REQUIRE_GPU"), nullptr);
      GTEST_SKIP() << "OpenCL has no GPU";
    }
  }
};

TEST_F(LayerOnGpu, EveryAnswerIsTheBareDriversOnAMissAndOnAHit) {
  for (const std::string name : {"queries", "references", "callbacks", "rebuilds", "errors",
                                 "binaries", "linking", "threads"}) {
    SCOPED_TRACE(name);
    const std::string bare = printed("bare " + name);
    EXPECT_EQ(printed("cached " + name), bare);
    const std::int64_t hitsBefore = counted("hits");
    EXPECT_EQ(printed("cached " + name), bare);
    EXPECT_GT(counted("hits"), hitsBefore);
  }
}

TEST_F(LayerOnGpu, ClblastAndClfftAreRightAndCompileNothingOnAHit) {
  for (const std::string program : {"opencl_sgemm", "opencl_fft"}) {
    EXPECT_THAT(printed("popcache run -- " + program), testing::EndsWith("right\n"));
    EXPECT_GT(compiles(), 0U);
    EXPECT_THAT(printed("popcache run --require-hits -- " + program), testing::EndsWith("right\n"));
    EXPECT_EQ(compiles(), 0U);
  }
}

TEST_F(LayerOnGpu, AChangedHeaderGivesNewCode) {
  writeKernel("N", "#include \"n.h\"");
  for (const std::string value : {"3", "4", "3"}) {
    writeFile(dir / "n.h", "#define N " + value + "\n");
    EXPECT_THAT(printed("cached source fill.cl -I."), testing::StartsWith(value));
  }
  EXPECT_EQ(compiles(), 2U);
}

}  // namespace
}  // namespace poppack::test
