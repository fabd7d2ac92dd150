#include "support/shell.hpp"

namespace poppack::test {
namespace {

class SharedFlags : public Shell {
 protected:
  void SetUp() override {
    writeFile(dir / "a.pop", fileOf([](Writer& out) {
                out.addExecutable({.name = "net"}, "code"sv);
                for (const std::string arch : {"sm_80", "sm_90"}) {
                  out.addTensor({.name = "w", .target = {{{"arch", arch}}}}, {ElementType::U8, {5}},
                                arch);
                }
              }));
  }

  // Each reads the file `in`, and may write `out`.
  const std::vector<std::string> readers{"popinspect in",
                                         "popinspect verify in",
                                         "popinspect verify - < <(cat in)",
                                         "popinspect extract in net -o out",
                                         "popinspect values in w --device sm_80",
                                         "popinspect unpack in -o out",
                                         "popinspect lint in",
                                         "popinspect size in",
                                         "popinspect diff in a.pop",
                                         "poppack repack in -o out",
                                         "poppack merge in -o out",
                                         "poppack delta in -o out --base a.pop",
                                         "poppack export in -o out --format npz --device sm_80"};
};

TEST_F(SharedFlags, EveryReaderCanLeaveOutATornTail) {
  output("cp a.pop whole; poppack append whole --opaque late=/bin/sh; head -c -5000 whole > in");
  for (const std::string& line : readers) {
    EXPECT_THAT(complaint("rm -rf out; " + line), HasSubstr("truncated"));
    complaint(line + " --allow-torn-tail", 0);
  }
}

#ifdef POPPACK_WITH_SIGN
TEST_F(SharedFlags, EveryReaderCanOptOutOfTheKeysOfTheProcess) {
  output("poppack keygen key; cp a.pop in");
  std::vector<std::string> lines = readers;
  lines.insert(lines.end(), {"popinspect check in", "poppack recover in -o out",
                             "poppack append in --opaque late=key.pub"});
  for (const std::string& verb : lines) {
    const std::string line = "rm -rf out; POPPACK_TRUSTED_KEYS=key.pub " + verb;
    EXPECT_THAT(complaint(line), HasSubstr("not signed"));
    complaint(line + " --allow-unsigned", 0);
    complaint(line + " --allow-unsigned --key key.pub", 2);
  }
}
#endif

TEST_F(SharedFlags, ExportTakesADeviceByName) {
  EXPECT_THAT(output("poppack export a.pop -o - --format npy --device sm_89 2> /dev/null"),
              testing::EndsWith("sm_80"));
  EXPECT_THAT(complaint("poppack export a.pop -o x.npy --device sm_89 --target arch=sm_90", 2),
              HasSubstr("only one"));
}

#ifndef _WIN32
// The reader stalls until the bar is due, so that it is next drawn in the second half.
TEST_F(SharedFlags, BarAddsUpTheCallsOfAVerb) {
  writeFile(dir / "part", noise(8 * kMiB));
  output(
      "cat part part part part part part part part > big; poppack create big.pop --opaque a=big");
  std::string create = "poppack create - --threads 1";
  for (const char name : "abcdefgh"sv) create += std::string(" --opaque ") + name + "=part";
  for (const std::string& line : {create, std::string("popinspect extract big.pop a -o -")}) {
    const std::string shown = output("script -qec '" + line +
                                     " | { head -c 36M; sleep 0.5; cat; } > /dev/null' /dev/null");
    const std::size_t last = shown.rfind("% of 64.0 MiB");
    ASSERT_NE(last, std::string::npos) << shown;
    EXPECT_GT(std::stoi(shown.substr(last - 3, 3)), 55) << shown;
  }
}
#endif

}  // namespace
}  // namespace poppack::test
