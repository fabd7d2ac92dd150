#include "poppack/cache.hpp"
#include "support/kernels.hpp"
#include "support/shell.hpp"

namespace poppack::test {
namespace {

class CrossCompressFlag : public Shell {
 protected:
  void SetUp() override {
    Shell::SetUp();
    fs::create_directory(dir / "kernels");
    for (std::size_t i = 0; i < kernels.size(); ++i)
      writeFile(dir / "kernels" / kernelName(i), kernels[i]);
    output("poppack create a.pop --executables kernels --cross-compress");
  }

  bool hasParents(const char* file) const {
    const Section last = Reader(dir / file).sections().back();
    return last.compression() == Compression::Cross && last.storedSize() < 1000;
  }

  const std::vector<std::string> kernels = kernelsOf(4, 5000);
};

TEST_F(CrossCompressFlag, WorksOnEveryVerbThatCompresses) {
  EXPECT_TRUE(hasParents("a.pop"));
  output("poppack repack a.pop -o plain.pop --compress");
  EXPECT_THAT(output("popinspect plain.pop"), HasSubstr("Poppack 1.0"));
  for (const std::string verb : {"repack", "merge", "recover"}) {
    output("poppack " + verb + " plain.pop -o b.pop --cross-compress 2>&1");
    EXPECT_TRUE(sameBytes(readFile(dir / "b.pop"), readFile(dir / "a.pop"))) << verb;
  }
  output("poppack create old.pop --opaque note=kernels/k0");
  output("poppack delta plain.pop -o b.pop --base old.pop --cross-compress 2>&1");
  EXPECT_LT(Reader(dir / "b.pop").sections().back().storedSize(), 1000);
  output("poppack append old.pop --executables kernels --cross-compress --level 19");
  EXPECT_TRUE(hasParents("old.pop"));
  EXPECT_THAT(run("poppack repack a.pop -o b.pop --cross-compress --no-compress").err,
              HasSubstr("excludes"));
}

TEST_F(CrossCompressFlag, IsShownAndSurvivesUnpacking) {
  EXPECT_THAT(output("popinspect a.pop"), HasSubstr("cross-compressed"));
  EXPECT_THAT(output("popinspect --json a.pop"),
              testing::ContainsRegex("\"compression\": ?\"cross\""));
  output("popinspect unpack a.pop -o parts; poppack create b.pop --manifest parts/manifest.json");
  EXPECT_TRUE(sameBytes(readFile(dir / "b.pop"), readFile(dir / "a.pop")));
}

#ifdef POPPACK_ON_LINUX
TEST_F(CrossCompressFlag, MakesAPackThatHitsAndStaysSo) {
  const cache::Cache recorded({.directory = dir / "recorded"});
  for (std::size_t i = 0; i < kernels.size(); ++i) recorded.put({{"kernel", i}}, kernels[i]);
  output(
      "popcache pack recorded -o alone.pop --compress; popcache pack recorded -o a.pop "
      "--cross-compress; popcache pack a.pop -o b.pop");
  EXPECT_LT(fs::file_size(dir / "a.pop"), fs::file_size(dir / "alone.pop") * 2 / 3);
  EXPECT_TRUE(sameBytes(readFile(dir / "b.pop"), readFile(dir / "a.pop")));
  const cache::Cache user({.directory = dir / "user", .searchPath = {dir / "a.pop"}});
  for (std::size_t i = 0; i < kernels.size(); ++i) {
    EXPECT_TRUE(sameBytes(user.peek({{"kernel", i}}).value().binary(), kernels[i]));
  }
}
#endif

}  // namespace
}  // namespace poppack::test
