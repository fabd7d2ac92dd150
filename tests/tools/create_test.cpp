#include "support/shell.hpp"

namespace poppack::test {
namespace {

class Create : public Shell {
 protected:
  void SetUp() override {
    writeFile(dir / "code", code);
    writeFile(dir / "a=b c", "blob");
  }

  std::string code = prose(2 * kMiB);
};

TEST_F(Create, StoresFilesUnderTheirNames) {
  output(
      "poppack create --executable net=code out.pop --opaque 'ir=a=b c' --opaque again=code "
      "--hash 0x1F --format elf --target 'api=cuda, arch=sm_90, +fp8' --compress");
  EXPECT_EQ(Reader::checkFileForValidExecutable(dir / "out.pop"), Hash(0x1f));
  const Reader reader(dir / "out.pop");
  EXPECT_TRUE(sameBytes(reader.executable("net").load(), code));
  EXPECT_LT(reader.executable().storedSize(), code.size() / 4);
  EXPECT_EQ(reader.executable().descriptor().target.toString(), "api=cuda,arch=sm_90,+fp8");
  EXPECT_EQ(reader.executable().descriptor().format, "elf");
  EXPECT_EQ(text(reader.opaque("ir").load()), "blob");
}

TEST_F(Create, WorksBetweenTwoPipes) {
  EXPECT_TRUE(sameBytes(
      output("cat code | poppack create - --executable net=- | popinspect extract - net -o -"),
      code));
  output(
      "poppack create a.pop --opaque x=code; poppack create /dev/stdout --opaque x=code | cmp - "
      "a.pop");
}

TEST_F(Create, FailureLeavesTheOldFileAndNothingElse) {
  writeFile(dir / "out.pop", "old");
  EXPECT_THAT(complaint("poppack create out.pop --opaque a=code --opaque b=missing"),
              HasSubstr("missing: cannot open: No such file"));
  EXPECT_THAT(complaint("poppack create out.pop --opaque a=code --opaque a=code"),
              HasSubstr("opaque \"a\": the segment already has"));
  if (!kOnWindows) {
    EXPECT_THAT(complaint("ulimit -f 100; poppack create out.pop --opaque a=code"),
                HasSubstr("File too large"));
  }
  EXPECT_EQ(readFile(dir / "out.pop"), "old");
  EXPECT_THAT(dir.list(), ElementsAre("a=b c", "code", "out.pop"));
}

TEST_F(Create, ClosedPipeIsReported) {
  EXPECT_THAT(complaint("poppack create - --opaque a=code | true"), HasSubstr("Broken pipe"));
}

#ifndef _WIN32
TEST_F(Create, ProgressIsShownOnATerminalOnly) {
  const std::string slow = "(cat code; sleep 0.5; cat code) | poppack create out.pop --opaque a=-";
  EXPECT_EQ(output(slow), "");
  EXPECT_THAT(output("script -qec '" + slow + "' /dev/null"), HasSubstr("writing "));
  EXPECT_THAT(run("script -qec 'poppack create -' /dev/null").out, HasSubstr("is a terminal"));
}
#endif

TEST_F(Create, UsageErrorsExitWithTwoAndWriteNothing) {
  for (const std::string arguments :
       {"", "create", "make out.pop", "create out.pop --executable code",
        "create out.pop --opaque a=", "create out.pop --opaque a=code --hash 1",
        "create out.pop --executable a=code --hash g", "create out.pop --opaque a=- --opaque b=-",
        "create out.pop --level 99", "create out.pop --program net",
        "create out.pop --alignment 100", "create out.pop --opaque a=code --target a=b"}) {
    EXPECT_THAT(complaint("poppack " + arguments, 2), HasSubstr("--help"));
  }
  EXPECT_FALSE(fs::exists(dir / "out.pop"));
  EXPECT_THAT(output("poppack create --help"), HasSubstr("Examples:"));
  EXPECT_THAT(output("poppack --version"), HasSubstr("format 1.0"));
}

}  // namespace
}  // namespace poppack::test
