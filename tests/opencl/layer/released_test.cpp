#include <sstream>

#include "opencl/layer/vendors.hpp"
#include "poppack/cache.hpp"

// What the first release stored. Keys and entries are spelt out here, and must not follow src/.
namespace poppack::test {
namespace {

class StoredByARelease : public Layered {
 protected:
  /// Stores fill.cl with -DN=1 for the driver that `start` plays.
  void storeAsReleased(const std::string& start, Attributes environment = {}) const {
    environment["OPENCL_LAYERS"] = Attribute::List{fs::path(POPPACK_SHIM).filename().string()};
    cache::Key key{{"api", "opencl"},         {"layout", 1U},
                   {"options", "-DN=1"},      {"source", readFile(dir / "fill.cl")},
                   {"headers", Attributes()}, {"environment", environment}};
    std::istringstream lines(printed(start + "opencl_probe identity"));
    for (std::string line; std::getline(lines, line);) {
      key[line.substr(0, line.find(':'))] = line.substr(line.find(':') + 2);
    }
    const std::string binary = printed(start + "opencl_probe binary fill.cl -DN=1");
    const Attribute notes = Attributes{
        {"answers", Attributes()}, {"options", "-DN=1"}, {"launches", Attribute::List()}};
    ASSERT_TRUE(cache::Cache({.directory = dir / "cache"}).put(key, [&](Writer& entry) {
      entry.addOpaque({.name = "opencl.notes"}, notes.canonicalBytes());
      entry.addExecutable({.name = "main", .format = "opencl-binary"}, binary);
    }));
    compiles();
  }
};

TEST_F(StoredByARelease, AKeyWithNothingNeedlessIsStillTheKey) {
  storeAsReleased(kOnPocl, {{"POCL_EXTRA_BUILD_FLAGS", "-DM"}});
  storeAsReleased(kOnAmd, {{"HSA_XNACK", "1"}});
  storeAsReleased(kOnUnknown, {{"CUDA_HOME", "/cuda"}});
  printed(kOnPocl + "POCL_EXTRA_BUILD_FLAGS=-DM fill");
  printed(kOnAmd + "HSA_XNACK=1 fill");
  printed(kOnUnknown + "CUDA_HOME=/cuda fill");
  EXPECT_EQ(compiles(), 0U);
  EXPECT_EQ(counted("hits"), 3);
  EXPECT_EQ(counted("entries"), 3);
}

TEST_F(StoredByARelease, EntriesThatMayLackCodeOrFitAnotherGpuMiss) {
  storeAsReleased(kOnMali);
  storeAsReleased(kOnIntel);
  printed(kOnMali + "fill");
  printed(kOnIntel + "SHIM_INTEL_IP=20 fill");
  EXPECT_EQ(counted("hits"), 0);
  EXPECT_EQ(counted("misses"), 2);
}

TEST_F(StoredByARelease, ASavedProgramWithoutAnIpVersionLoadsAndGivesWayToOneWithIt) {
  printed(kOnIntel + "opencl_saver save a.pop; SHIM_INTEL_IP=20 opencl_saver save b.pop");
  const Section saved = Reader(dir / "a.pop").executable("fill");
  Descriptor descriptor = saved.descriptor();
  ASSERT_EQ(descriptor.target.properties.erase("ip_version"), 1U);
  writeFile(dir / "old.pop",
            fileOf([&](Writer& out) { out.addExecutable(descriptor, saved.load()); }));
  compiles();
  EXPECT_EQ(printed(kOnIntel + R"(
    opencl_saver load old.pop
    cat old.pop b.pop >both.pop; SHIM_INTEL_IP=20 opencl_saver load both.pop)"),
            "binary\nbinary\n");
  EXPECT_EQ(compiles(), 0U);
}

}  // namespace
}  // namespace poppack::test
