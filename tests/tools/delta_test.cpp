#include "support/shell.hpp"
#include "support/versions.hpp"

namespace poppack::test {
namespace {

class DeltaTools : public Shell {
 protected:
  void SetUp() override {
    for (const std::size_t i : {0, 1, 2})
      writeFile(dir / ("v" + std::to_string(i)), versionFile(i));
    output("poppack delta v1 -o d1 --base v0");
  }

  const std::string baseDigest = Reader(memory(versionFile(0))).tensor("w").digest().toHex();
};

TEST_F(DeltaTools, MakeAndApplyAChain) {
  output("cat v2 | poppack delta - -o - --base v0 --base d1 > d2");
  EXPECT_EQ(output("popinspect verify d1 d2 --base d1 --base v0"), "d1: OK\nd2: OK\n");
  EXPECT_EQ(output("cat d1 | popinspect verify - --base v0"), "-: OK\n");
  EXPECT_EQ(output("popinspect extract d2 net -o - --base v0 --base d1"),
            output("popinspect extract v2 net -o -"));
  EXPECT_EQ(output("poppack export d1 -o - --format npz --base v0 --tensor frozen 2>/dev/null"),
            output("poppack export v1 -o - --format npz --tensor frozen 2>/dev/null"));
  const std::string to = kOnWindows ? "whole" : "v0";  // Wine cannot replace a file that is open.
  output("popinspect diff d2 v2; poppack repack d2 -o " + to + " --base v0 --base d1; cmp v2 " +
         to);
}

TEST_F(DeltaTools, RepackSaysThatItMakesNoDelta) {
  EXPECT_THAT(output("poppack repack v1 -o copy --base v0 2>&1"), HasSubstr("is not a delta"));
}

TEST_F(DeltaTools, CreateMakesOneToo) {
  output("cp /bin/ls old; (cat old; echo more) > new; poppack create old.pop --executable k=old");
  output("poppack create new.pop --executable k=new --base old.pop");
  output("popinspect extract new.pop k -o - --base old.pop | cmp - new");
  EXPECT_LT(fs::file_size(dir / "new.pop"), fs::file_size(dir / "new") / 4);
}

TEST_F(DeltaTools, SayWhichBaseIsNeeded) {
  EXPECT_THAT(output("popinspect d1"),
              testing::AllOf(HasSubstr("Poppack 1.1"), HasSubstr("a delta: "),
                             HasSubstr("delta of " + baseDigest)));
  EXPECT_EQ(listed("d1").at(1).at("base_digest"), baseDigest);
  EXPECT_FALSE(listed("v1").at(1).contains("base_digest"));
  EXPECT_THAT(complaint("popinspect extract d1 w -o w"), HasSubstr(baseDigest));
  EXPECT_THAT(complaint("poppack repack d1 -o out --base v2"), HasSubstr("not in v2"));
  EXPECT_THAT(complaint("popinspect check d1"), HasSubstr("is a delta"));
  EXPECT_THAT(dir.list(), ElementsAre("d1", "v0", "v1", "v2"));
}

TEST_F(DeltaTools, KeepTheBase) {
  complaint("poppack delta v1 -o d", 2);
  complaint("poppack delta v1 -o d --base -", 2);
  complaint("popinspect extract d1 w -o v0 --base v0", 2);
  complaint("poppack export d1 -o v0 --format npz --base v0", 2);
  EXPECT_THAT(complaint("poppack delta v1 -o v0 --base v0"), HasSubstr("its own base"));
  complaint("poppack delta v1 -o v0 --base v0 --no-atomic");
  complaint("poppack repack d1 -o v0 --base v0 --no-atomic");
  EXPECT_EQ(readFile(dir / "v0"), versionFile(0));
}

#ifdef POPPACK_WITH_SIGN
TEST_F(DeltaTools, KeepTheWholeFilesSignature) {
  output("poppack keygen k; poppack sign v1 --key k; poppack delta v1 -o signed --base v0");
  output(
      "popinspect verify signed --base v0 --key k.pub; poppack repack signed -o again --base v0; "
      "cmp again v1");
  EXPECT_THAT(complaint("popinspect verify d1 --base v0 --key k.pub"), HasSubstr("not signed"));
  EXPECT_THAT(complaint("poppack repack d1 -o v0 --base v0 --key k.pub"), HasSubstr("not signed"));
  output("poppack repack signed -o again --base v0 --key k.pub; cmp again v1");
  EXPECT_THAT(output("popinspect signed"), HasSubstr("Poppack 1.1"));
  output("poppack sign d1 --key k --base v0; poppack repack d1 -o again --base v0; cmp again v1");
}
#endif

}  // namespace
}  // namespace poppack::test
