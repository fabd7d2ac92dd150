#include "opencl/layer/layered.hpp"

namespace poppack::test {
namespace {

using BuildKey = Layered;

TEST_F(BuildKey, CoversSourceAndOptions) {
  EXPECT_EQ(printed("cached source fill.cl -DN=1; cached source fill.cl -DN=2"), "1\n2\n");
  EXPECT_THAT(printed("popcache why"), HasSubstr("-DN=2"));
  writeKernel("N + 10");
  EXPECT_EQ(printed("cached source fill.cl -DN=1"), "11\n");
  writeKernel("N");
  EXPECT_EQ(compiles(), 3U);
  EXPECT_EQ(printed("cached source fill.cl -DN=1"), "1\n");
  EXPECT_EQ(compiles(), 0U);
}

TEST_F(BuildKey, CoversAHeaderOfAHeaderWhateverItsTimeAndSize) {
  writeKernel("N", "#include <outer.h>");
  EXPECT_EQ(printed(R"(
    mkdir -p inc/deep
    printf '\xef\xbb\xbf#  inc\\\r\nlude /* why not */ "deep/inner.h"\r\n' >inc/outer.h
    echo '#include "value.h"' >inc/deep/inner.h
    for value in 1 2 1; do
      echo "#define N $value" >inc/deep/value.h
      touch -d 2001-01-01 inc/deep/value.h
      cached source fill.cl '-I inc'
    done)"),
            "1\n2\n1\n");
  EXPECT_EQ(compiles(), 2U);
  EXPECT_THAT(printed("popcache why"), HasSubstr("deep/value.h"));
}

TEST_F(BuildKey, CoversHeadersThatWereMissing) {
  writeKernel("N + M", R"(
    #include "n.h"
    #if __has_include("m.h")
    #define M 10
    #else
    #define M 0
    #endif)");
  EXPECT_EQ(printed(R"(
    mkdir first second
    echo '#define N 1' >second/n.h; cached source fill.cl '-Ifirst -Isecond'
    echo '#define N 2' >first/n.h; cached source fill.cl '-Ifirst -Isecond'
    touch m.h; cached source fill.cl '-Ifirst -Isecond')"),
            "1\n2\n12\n");
}

TEST_F(BuildKey, CoversAHeaderBesidePoclsCopyOfTheSource) {
  writeKernel("N", "#include \"../n.h\"");
  EXPECT_EQ(printed(R"(
    unset POCL_CACHE_DIR; mkdir -p xdg/pocl
    for value in 1 2; do
      echo "#define N $value" >xdg/pocl/n.h
      popcache run -- opencl_probe source fill.cl ''
    done)"),
            "1\n2\n");
}

// The key leaves the system's directories out for PoCL, which is right only while this holds.
TEST_F(BuildKey, PoclLooksInNoSystemDirectory) {
  ASSERT_TRUE(fs::exists("/usr/include/stdio.h"));
  writeKernel("N", "#if __has_include(<stdio.h>)\n#define N 1\n#else\n#define N 2\n#endif");
  EXPECT_EQ(printed("bare source fill.cl ''"), "2\n");
}

TEST_F(BuildKey, CoversTheDriversSwitchesAndWhatTheyInclude) {
  writeKernel("N", "#include <n.h>");
  EXPECT_EQ(printed(R"(
    mkdir a; echo '#define N 1 + M' >a/n.h
    POCL_EXTRA_BUILD_FLAGS='-Ia -DM=0' cached source fill.cl ''
    POCL_EXTRA_BUILD_FLAGS='-Ia -DM=1' cached source fill.cl ''
    echo '#define N 2 + M' >a/n.h
    POCL_EXTRA_BUILD_FLAGS='-Ia -DM=1' cached source fill.cl ''
    POCL_EXTRA_BUILD_FLAGS='-Ia -DM=1' POCL_MAX_PTHREAD_COUNT=1 cached source fill.cl '')"),
            "1\n2\n3\n3\n");
  EXPECT_EQ(compiles(), 3U);
}

TEST_F(BuildKey, CoversTheDeviceTheDriverAndThePlatform) {
  const std::string all = R"(
    for setting in SHIM_DRIVER=1 SHIM_DRIVER=2 SHIM_PLATFORM=Other POCL_DEVICES=basic; do
      (export $setting; cached source fill.cl -DN=1)
    done)";
  EXPECT_EQ(printed(all), "1\n1\n1\n1\n");
  EXPECT_EQ(compiles(), 4U);
  EXPECT_EQ(printed(all), "1\n1\n1\n1\n");
  EXPECT_EQ(compiles(), 0U);
}

TEST_F(BuildKey, CoversIl) {
  EXPECT_EQ(printed("cached il fill.cl -DN=1; cached il fill.cl -DN=1"), "1\n1\n");
  EXPECT_EQ(compiles(), 1U);
  writeKernel("-N");
  EXPECT_EQ(printed("cached il fill.cl -DN=1"), "-1\n");
}

TEST_F(BuildKey, KeepsTheDirectoryWhereTheCodeCanSeeIt) {
  writeKernel("sizeof name", "#include <name.h>");
  const std::string both = R"(
    for place in a long; do
      mkdir -p $place; echo 'constant char name[] = __FILE__;' >$place/name.h
      $how source fill.cl "-I$place"
    done)";
  EXPECT_EQ(printed("how=cached" + both), printed("how=bare" + both));
}

struct Unknowable {
  const char* preamble;
  const char* options;
  const char* reason;
};

std::ostream& operator<<(std::ostream& out, const Unknowable& one) { return out << one.reason; }

class UnknowableInput : public Layered, public testing::WithParamInterface<Unknowable> {};

TEST_P(UnknowableInput, IsCompiledStoredNowhereAndExplained) {
  writeFile(dir / "n.h", "#define N 1\n");
  writeKernel("N", GetParam().preamble);
  const std::string command = " source fill.cl '" + std::string(GetParam().options) + "'";
  const Outcome bare = play("bare" + command);
  const Outcome cached = play("cached" + command);
  EXPECT_EQ(cached.status, bare.status);
  EXPECT_EQ(cached.out, bare.out);
  EXPECT_EQ(counted("entries"), 0);
  EXPECT_EQ(counted("uncacheable"), 1);
  EXPECT_THAT(printed("popcache why"), HasSubstr(GetParam().reason));
}

INSTANTIATE_TEST_SUITE_P(
    Layer, UnknowableInput,
    testing::Values(Unknowable{"#define WHICH \"n.h\"\n#include WHICH", "", "a macro names"},
                    Unknowable{"constant char t[] = __TIME__;", "-DN=1", "__TIME__"},
                    Unknowable{"constant char t[] = T;", "-DN=1 -DT=__DATE__", "__DATE__"},
                    Unknowable{"#include \"/dev/null\"", "-DN=1", "not a regular file"},
                    Unknowable{"", "-include n.h", "may read a file"}),
    [](const auto& about) { return std::to_string(about.index); });

}  // namespace
}  // namespace poppack::test
