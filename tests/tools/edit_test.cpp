#include "support/shell.hpp"

namespace poppack::test {
namespace {

class Edit : public Shell {
 protected:
  void SetUp() override {
    writeFile(dir / "code", prose(kMiB));
    output(
        "echo old > old; echo new > new;"
        "poppack create a.pop --executable net=code --target arch=a --opaque w=old --hash 7;"
        "poppack create checkpoint.pop --opaque w=new");
  }

  std::vector<std::string> namesIn(const std::string& file) const {
    verify(dir / file);
    return namesOf(Reader(dir / file).sections());
  }
};

TEST_F(Edit, AppendAddsAVariantAndRepackKeepsOnlyChosenTargets) {
  output(
      "poppack append a.pop --executable net=new --target arch=b &"
      "poppack append a.pop --executable net=old --target arch=c; wait $!");
  EXPECT_EQ(output("popinspect check a.pop"), Hash(7).toHex() + "\n");
  output("poppack repack a.pop -o b.pop --keep-target arch=b,+more --keep-target arch=c");
  EXPECT_THAT(namesIn("b.pop"), ElementsAre("w", "net", "net"));
  EXPECT_EQ(output("popinspect check b.pop --target arch=b"), Hash(7).toHex() + "\n");
  EXPECT_THAT(complaint("poppack repack a.pop -o a.pop --keep-target arch=z"),
              HasSubstr("no executable that fits arch=z"));
}

TEST_F(Edit, RepackCompressesDecompressesAndDeduplicates) {
  output(
      "poppack repack a.pop -o small.pop --compress; popinspect diff a.pop small.pop;"
      "cat small.pop | poppack repack - -o - --no-compress | cmp - a.pop");
  EXPECT_LT(fs::file_size(dir / "small.pop"), kMiB / 4);
  output(
      "poppack create twice.pop --opaque a=code --opaque b=code; poppack repack twice.pop -o "
      "once.pop;"
      "poppack repack once.pop -o - --no-deduplicate | cmp - twice.pop");
  EXPECT_EQ(listed("once.pop").at(1).at("layout").as<std::string>(), "duplicate");
}

TEST_F(Edit, CopyKeepsEachSectionsCompressionUnlessToldOtherwise) {
  output("poppack append a.pop --opaque small=/bin/sh --level 9");
  const Section small = Reader(dir / "a.pop").opaque("small");
  for (const std::string verb : {"repack", "merge", "recover"}) {
    const auto copied = [&](const std::string& flag) {
      std::string line = "poppack " + verb;
      output(line.append(" a.pop -o b.pop 2> /dev/null ").append(flag));
      return Reader(memory(readFile(dir / "b.pop")));
    };
    const Reader kept = copied("");
    EXPECT_EQ(kept.opaque("small").storedSize(), small.storedSize()) << verb;
    EXPECT_TRUE(kept.executable().isContiguous()) << verb;
    EXPECT_TRUE(copied("--no-compress").opaque("small").isContiguous()) << verb;
    EXPECT_FALSE(copied("--compress").executable().isContiguous()) << verb;
  }
}

TEST_F(Edit, RepackChoosesAProgramAndADeviceAsExtractDoes) {
  output(
      "poppack append a.pop --executable net=new --part net/k=old --target arch=a,+x;"
      "poppack append a.pop --executable other=old --opaque own=old --program other --target "
      "arch=b;"
      "poppack repack a.pop -o net.pop --program net --target arch=a,+x");
  EXPECT_THAT(namesIn("net.pop"), ElementsAre("w", "net", "net/k"));
  EXPECT_EQ(output("popinspect extract net.pop net -o -"),
            output("popinspect extract a.pop net --program net --target arch=a,+x -o -"));
  EXPECT_THAT(complaint("poppack repack a.pop -o x --program net --target arch=b"),
              HasSubstr("arch=b"));
  EXPECT_THAT(complaint("poppack repack a.pop -o x --program nett"), HasSubstr("no program"));
}

TEST_F(Edit, RepackDropsSectionsAndRefusesANameThatMatchesNothing) {
  output(
      "poppack repack a.pop -o 1 --drop w; poppack repack --drop-kind executable a.pop -o 2;"
      "poppack repack a.pop -o 3 --drop-program net");
  EXPECT_THAT(namesIn("1"), ElementsAre("net"));
  EXPECT_THAT(namesIn("2"), ElementsAre("w"));
  EXPECT_THAT(namesIn("3"), ElementsAre("w"));
  EXPECT_THAT(complaint("poppack repack a.pop -o 4 --drop ww"),
              HasSubstr("no section called \"ww\""));
  EXPECT_THAT(complaint("poppack repack a.pop -o 4 --drop-kind feed"), HasSubstr("no feed"));
}

TEST_F(Edit, MergeNamesAConflictAndHowToSettleIt) {
  EXPECT_THAT(
      complaint("poppack merge a.pop checkpoint.pop -o m.pop"),
      testing::ContainsRegex("\"w\" differs between a.pop .* checkpoint.pop .*--on-conflict"));
  output("poppack merge a.pop checkpoint.pop -o a.pop --on-conflict last");
  EXPECT_EQ(output("popinspect extract a.pop w -o -"), "new\n");
  EXPECT_THAT(namesIn("a.pop"), ElementsAre("net", "w"));
}

TEST_F(Edit, RecoverSaysByItsStatusWhetherAnythingWasLost) {
  EXPECT_EQ(complaint("head -c -100 a.pop > cut; poppack recover cut -o - | cmp - a.pop", 0),
            "recovered 2 sections\n");
  output("cat checkpoint.pop a.pop > both; head -c 100000 both > cut");
  EXPECT_THAT(complaint("poppack recover cut -o saved", 3),
              HasSubstr("dropped: cut: executable \"net\""));
  EXPECT_THAT(namesIn("saved"), ElementsAre("w"));
  EXPECT_THAT(run("popinspect --allow-torn-tail cut").out, HasSubstr("1 section\n"));
  EXPECT_THAT(complaint("poppack recover code -o none"), HasSubstr("not a Poppack file"));
}

TEST_F(Edit, UsageErrorsExitWithTwo) {
  for (const std::string arguments :
       {"append a.pop", "append - --opaque x=old", "append a.pop --opaque x=a.pop", "repack a.pop",
        "repack a.pop checkpoint.pop -o x", "merge -o x", "merge a.pop -o x --on-conflict newest",
        "recover a.pop", "repack a.pop -o x --no-compress --level 3",
        "repack a.pop -o x --on-conflict last", "delta a.pop -o x --base a.pop --compress",
        "create x --no-compress"}) {
    EXPECT_THAT(complaint("poppack " + arguments, 2), HasSubstr("--help"));
  }
}

}  // namespace
}  // namespace poppack::test
