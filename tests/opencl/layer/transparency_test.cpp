#include "opencl/layer/layered.hpp"

namespace poppack::test {
namespace {

struct Scenario {
  const char* name;
  /// What the driver must still compile when the cache is warm: the builds that fail.
  std::size_t compilesWhenWarm;
  const char* partOfTranscript;
  const char* devices = "pthread";
};

std::ostream& operator<<(std::ostream& out, const Scenario& scenario) {
  return out << scenario.name << " on " << scenario.devices;
}

class Transparency : public Layered, public testing::WithParamInterface<Scenario> {};

TEST_P(Transparency, EveryAnswerIsTheBareDriversOnAMissAndOnAHit) {
  const std::string devices = "export POCL_DEVICES='" + std::string(GetParam().devices) + "'; ";
  const std::string name = GetParam().name;
  const std::string bare = printed(devices + "bare " + name);
  ASSERT_THAT(bare, HasSubstr(GetParam().partOfTranscript));

  EXPECT_EQ(printed(devices + "cached " + name), bare);
  compiles();
  const std::int64_t hitsBefore = counted("hits");
  EXPECT_EQ(printed(devices + "cached " + name), bare);
  EXPECT_EQ(compiles(), GetParam().compilesWhenWarm);
  EXPECT_GT(counted("hits"), hitsBefore);
}

INSTANTIATE_TEST_SUITE_P(
    Layer, Transparency,
    testing::Values(Scenario{"queries", 0, "a word from the source"},
                    Scenario{"references", 0, "result: 3"},
                    Scenario{"callbacks", 1, "result in the callback: 4"},
                    Scenario{"rebuilds", 1, "result: 6"}, Scenario{"errors", 5, "size: -54"},
                    Scenario{"binaries", 0, "result: 8"}, Scenario{"linking", 0, "result: 9"},
                    Scenario{"subdevices", 0, "result: 13"}, Scenario{"threads", 0, "result: 240"},
                    Scenario{"devices", 0, "result: 10", "pthread basic"},
                    Scenario{"devices", 0, "result: 10", "pthread pthread"}),
    [](const auto& about) { return about.param.name + std::to_string(about.index); });

TEST_F(Layered, TheLayerShowsOnlyItsEntryPointsAndLinksNoLoader) {
  EXPECT_EQ(output("nm -D --defined-only --format=just-symbols '" POPPACK_LAYER "'"),
            "clDeinitLayer\nclGetLayerInfo\nclInitLayer\nclInitLayerWithProperties\n");
  EXPECT_THAT(output("readelf -d '" POPPACK_LAYER "'"), Not(HasSubstr("OpenCL")));
}

}  // namespace
}  // namespace poppack::test
