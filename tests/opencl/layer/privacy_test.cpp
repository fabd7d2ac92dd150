#include "opencl/layer/vendors.hpp"

namespace poppack::test {
namespace {

using Privacy = Layered;

TEST_F(Privacy, NoVariableIsInTheCacheAndNoSourceOrOptionInAPack) {
  writeKernel("N", "#include \"n.h\"\n#warning mind /* the */ gap\n// private source");
  writeFile(dir / "n.h", "// private header");
  for (const std::string& driver : {kOnPocl, kOnUnknown}) {
    const std::string start = driver + "export POCL_TOKEN=hush NEO4J_PASSWORD=hush\n";
    printed(start + "cached source fill.cl '-DN=1 -DWORD=private'");
    printed(start + "POCL_TOKEN=hush2 cached source fill.cl '-DN=1 -DWORD=private'");
    EXPECT_THAT(printed("popcache why -n 1"), HasSubstr("environment.POCL_TOKEN"));
  }
  printed(kOnAmd + "AMD_OCL_BUILD_OPTIONS='-O2 --hush' fill");
  EXPECT_EQ(printed("grep -rl hush cache || true"), "");
  printed("popcache pack -o kernels.pop");
  for (const char* text : {"private source", "private header", "=private"}) {
    EXPECT_THAT(readFile(dir / "kernels.pop"), Not(HasSubstr(text))) << text;
  }
}

TEST_F(Privacy, AWorkerWithKeysHitsWhatItCompiled) {
  printed("poppack keygen key; cached source fill.cl -DN=1");
  compiles();
  const std::string worker =
      "XDG_STATE_HOME=$PWD/state POPPACK_TRUSTED_KEYS=key.pub cached source fill.cl -DN=1";
  EXPECT_THAT(play(worker).err, HasSubstr("not signed"));
  EXPECT_GT(compiles(), 0U);
  EXPECT_EQ(printed(worker), "1\n");
  EXPECT_EQ(compiles(), 0U);
}

}  // namespace
}  // namespace poppack::test
