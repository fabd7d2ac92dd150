#include "support/shell.hpp"

namespace poppack::test {
namespace {

using testing::AllOf;
using testing::ContainsRegex;

class Popinspect : public Shell {
 protected:
  void SetUp() override { writeFile(dir / "a.pop", fileOf(fill)); }

  static void fill(Writer& out) {
    out.addExecutable({.name = "net", .format = "elf", .target = {{{"arch", "a"}}}, .hash = 0xbeef},
                      "for a"sv);
    out.addExecutable({.name = "net", .target = {{{"arch", "b"}}}}, "for b"sv);
    out.addOpaque({.name = "ir", .program = "net", .attributes = {{"opt", 3}}}, prose(3 * kMiB),
                  {.compression = Compression::Zstd});
    out.addTensor("ir", {ElementType::F32, {2}}, std::vector{1.0F, 2.0F});
  }
};

TEST_F(Popinspect, SummaryShowsSectionsAndWhereTheBytesGo) {
  EXPECT_THAT(output("popinspect a.pop"),
              AllOf(HasSubstr("a.pop: Poppack 1.0"), HasSubstr("hash " + Hash(0xbeef).toHex()),
                    ContainsRegex("executable +net +net +5 B +5 B +elf; for arch=a"),
                    ContainsRegex("tensor +ir +8 B +8 B +f32\\[2\\]"), HasSubstr("opt = 3"),
                    ContainsRegex("opaque +1 +3.0 MiB .*%"), ContainsRegex("index .*%")));
  EXPECT_THAT(output("popinspect --kind tensor a.pop"),
              AllOf(HasSubstr("f32[2]"), Not(HasSubstr("arch=a"))));
}

TEST_F(Popinspect, JsonAgreesWithTheLibrary) {
  const Section ir = Reader(dir / "a.pop").opaque("ir");
  const std::vector<Attributes> sections = listed("--kind opaque --kind tensor a.pop");
  ASSERT_EQ(sections.size(), 2U);
  EXPECT_EQ(sections[0].at("kind").as<std::string>(), "opaque");
  EXPECT_EQ(sections[0].at("name").as<std::string>(), "ir");
  EXPECT_EQ(sections[0].at("size").as<std::int64_t>(), 3 * kMiB);
  EXPECT_EQ(sections[0].at("stored_size").as<std::int64_t>(), ir.storedSize());
  EXPECT_EQ(sections[0].at("digest").as<std::string>(), ir.digest().toHex());
  EXPECT_EQ(sections[1].at("shape").toString(), "[2]");
}

TEST_F(Popinspect, OneBadFileDoesNotHideTheOthers) {
  writeFile(dir / "page.pop", "<html>");
  for (const std::string verb : {"", "verify"}) {
    const Outcome outcome = run("popinspect " + verb + " page.pop a.pop");
    EXPECT_EQ(outcome.status, 1);
    EXPECT_THAT(outcome.err, HasSubstr("page.pop: not a Poppack file: it looks like an HTML page"));
    EXPECT_THAT(outcome.out, HasSubstr("a.pop: "));
  }
}

TEST_F(Popinspect, CheckPrintsTheHashOrTheReason) {
  EXPECT_EQ(output("popinspect check a.pop --hash BEEF --target arch=b"),
            Hash(0xbeef).toHex() + "\n");
  EXPECT_THAT(complaint("popinspect check a.pop --hash 1"), HasSubstr("the hash is"));
  EXPECT_THAT(complaint("popinspect check a.pop --target arch=c"), HasSubstr("fits arch=c"));
  EXPECT_THAT(complaint("head -c 5000 a.pop > cut; popinspect check cut"), HasSubstr("truncated"));
  if (!kOnWindows) {
    EXPECT_THAT(complaint("mkfifo fifo; popinspect check fifo"), HasSubstr("a pipe"));
  }
}

TEST_F(Popinspect, EveryVerbReadsAPipe) {
  EXPECT_EQ(output("cat a.pop | popinspect verify -"), "-: OK\n");
  EXPECT_EQ(output("cat a.pop | popinspect check -"), Hash(0xbeef).toHex() + "\n");
  EXPECT_EQ(output("cat a.pop | popinspect extract - net --target arch=b -o -"), "for b");
  if (!kOnWindows) {
    EXPECT_EQ(output("popinspect diff <(cat a.pop) - < a.pop"), "");
    EXPECT_EQ(output("popinspect check <(cat a.pop)"), Hash(0xbeef).toHex() + "\n");
  }
  EXPECT_THAT(output("cat a.pop | popinspect -"), HasSubstr("4 sections"));
  EXPECT_THAT(complaint("popinspect - < /dev/zero"), HasSubstr("filled with zeros"));
}

TEST_F(Popinspect, ExtractAsksWhichSectionIsMeant) {
  EXPECT_THAT(complaint("popinspect extract a.pop ir -o x"), HasSubstr("--kind opaque or tensor"));
  EXPECT_THAT(complaint("popinspect extract a.pop net -o x"), HasSubstr("arch=a; arch=b"));
  EXPECT_THAT(complaint("popinspect extract a.pop no -o x"), HasSubstr("no section called \"no\""));
  EXPECT_FALSE(fs::exists(dir / "x"));
  output("popinspect extract a.pop ir --kind opaque -o x");
  EXPECT_TRUE(sameBytes(readFile(dir / "x"), prose(3 * kMiB)));
  EXPECT_EQ(output("popinspect extract a.pop ir --program other -o - | wc -c"), "8\n");
}

TEST_F(Popinspect, ExtractLosesNothingWhenItFails) {
  std::string damaged = readFile(dir / "a.pop");
  damaged[damaged.find("for a")] = 'F';
  writeFile(dir / "bad.pop", damaged);
  writeFile(dir / "x", "precious");
  EXPECT_THAT(complaint("popinspect extract bad.pop net --target arch=a -o x"),
              HasSubstr("checksum"));
  EXPECT_EQ(readFile(dir / "x"), "precious");
  EXPECT_THAT(complaint("popinspect extract a.pop net --target arch=a -o ./a.pop", 2),
              HasSubstr("would be lost"));
  if (!kOnWindows) {
    EXPECT_THAT(complaint("popinspect extract a.pop net --target arch=a -o /dev/full"),
                HasSubstr("/dev/full: cannot write"));
    EXPECT_THAT(complaint("popinspect a.pop > /dev/full"), HasSubstr("No space left"));
  }
}

TEST_F(Popinspect, NamesStayTextAndInsideTheFolder) {
  const std::string evil = "../../\033]0;x\a\xc2\x9b";
  writeFile(dir / "evil.pop", fileOf(
                                  [&](Writer& out) {
                                    out.addExecutable({.name = evil,
                                                       .format = evil,
                                                       .target = {{{evil, evil}}, {evil}},
                                                       .attributes = {{evil, evil}}},
                                                      "x"sv);
                                    out.addTensor("..", {ElementType(evil, 1, 1), {}}, "y"sv);
                                    out.addOpaque({.name = "link"}, "z"sv);
                                  },
                                  {.attributes = {{evil, 1}}}));
  for (const std::string arguments : {"evil.pop", "--json evil.pop", "diff a.pop evil.pop"}) {
    const std::string shown = run("popinspect " + arguments).out;
    EXPECT_THAT(shown, HasSubstr("]0;x"));
    EXPECT_EQ(shown.find_first_of("\033\a\x9b"), std::string::npos) << shown;
  }
  EXPECT_EQ(listed("evil.pop").at(0).at("name").as<std::string>(), evil);

  output("mkdir -p in/side; ln -s ../../victim in/side/link; popinspect extract evil.pop '" + evil +
         "' -o in/side; popinspect extract evil.pop .. -o in/side");
  if (!kOnWindows) {
    EXPECT_THAT(complaint("popinspect extract evil.pop link -o in/side"), HasSubstr("lead out"));
  }
  EXPECT_EQ(output("cat in/side/%2E*| wc -c; ls -A . in"),
            "2\n.:\na.pop\nevil.pop\nin\n\nin:\nside\n");
}

TEST_F(Popinspect, DifferentNamesExtractToDifferentFiles) {
  output(
      "poppack create b.pop --opaque a/b=/bin/sh --opaque a_b=/bin/sh --opaque é=/bin/sh; mkdir "
      "out;"
      "for name in a/b a_b é; do popinspect extract b.pop $name -o out; done");
  EXPECT_EQ(output("LC_ALL=C ls out"), "%C3%A9\na%2Fb\na_b\n");
}

TEST_F(Popinspect, DiffIgnoresStorageAndNamesWhatDiffers) {
  writeFile(dir / "same.pop", fileOf(fill, {.compression = Compression::Zstd}));
  EXPECT_EQ(output("popinspect diff a.pop same.pop"), "");
  writeFile(dir / "b.pop", fileOf([](Writer& out) {
              out.addExecutable({.name = "net", .target = {{{"arch", "b"}}}, .hash = 1}, "for B"sv);
              out.addOpaque({.name = "ir", .program = "net", .attributes = {{"opt", 3.0}}},
                            prose(3 * kMiB));
              out.addOpaque({.name = "new"}, ""sv);
            }));
  const Outcome outcome = run("popinspect diff a.pop b.pop");
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.out,
              AllOf(HasSubstr("hashes.net: "), HasSubstr("- executable \"net\" for arch=a\n"),
                    HasSubstr("~ executable \"net\" for arch=b\n    digest: "),
                    HasSubstr("of program \"net\"\n    attributes.opt: 3 -> 3.0\n"),
                    HasSubstr("+ opaque \"new\"\n"), HasSubstr("- tensor \"ir\"\n")));
}

TEST_F(Popinspect, UsageErrorsExitWithTwo) {
  for (const std::string arguments :
       {"", "--nope a.pop", "check", "extract a.pop net", "diff - -", "--kind weights a.pop",
        "check a.pop --hash xyz", "check a.pop --target sm_90", "--json verify a.pop"}) {
    EXPECT_THAT(complaint("popinspect " + arguments, 2), HasSubstr("--help"));
  }
  EXPECT_THAT(output("popinspect --help"), HasSubstr("Examples:"));
  EXPECT_THAT(output("popinspect extract --help"), HasSubstr("popinspect extract model.pop"));
  EXPECT_THAT(output("popinspect --version"), HasSubstr(libraryVersion()));
}

}  // namespace
}  // namespace poppack::test
