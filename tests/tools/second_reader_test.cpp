// Holds the library against tests/second_reader, which was written from spec/ alone.

#include <iomanip>
#include <sstream>

#include "support/kernels.hpp"
#include "support/shell.hpp"

namespace poppack::test {
namespace {

class SecondReader : public Shell {
 protected:
  static std::string popread(const std::string& verb) {
    return "PYTHONPATH='" POPPACK_SECOND_READER_DIR "' '" POPPACK_PYTHON "' -B -m popread " + verb +
           " a.pop";
  }

  void expectAgreement() const {
    std::ostringstream expected;
    for (const Section& section : Reader(dir / "a.pop").sections()) {
      for (const std::byte byte : section.canonical().canonicalBytes()) {
        expected << std::hex << std::setfill('0') << std::setw(2) << static_cast<int>(byte);
      }
      expected << std::dec << ' ' << section.size() << ' ' << section.digest() << '\n';
    }
    const auto hash = Reader::checkFileForValidExecutable(dir / "a.pop");
    EXPECT_EQ(output(popread("list")), expected.str());
    EXPECT_EQ(output(popread("probe")), (hash ? hash->toHex() : "none") + "\n");
    EXPECT_EQ(output(popread("verify")), "ok\n");
  }
};

void addEverything(Writer& out) {
  const std::string mixed = prose(kMiB) + noise(kMiB);
  const Attributes attributes{{"list", Attribute::List{nullptr, true, -1, 1U, 0.5F, -0.0, "é"}},
                              {"bytes", Attribute::Blob{std::byte{9}}}};
  const Target target{{{"api", "cuda"}, {"arch", "sm_90"}}, {"fp8", "tma"}};
  out.addExecutable({.name = "net", .format = "elf", .target = target, .attributes = attributes},
                    mixed);
  out.beginOpaque({.name = "streamed", .program = "net"}).write(prose(kMiB + 1));
  out.addOpaque({.name = "nested"}, fileOf([](Writer&) {}), {.alignment = 8192});
  out.addAlias({.name = "tied"},
               out.addTensor({.name = "equal", .replicaGroups = 2}, {.shape = {kMiB}}, mixed));
  out.addTensor("bf16", {ElementType::BF16, {kMiB / 2 + 999}}, weights(kMiB + 1998, 2));
  out.addTensor("f32", {ElementType::F32, {9999}}, weights(4 * 9999, 4));
  out.addFeed({.name = "f64"}, {ElementType::F64, {}}, weights(8 * 9999, 8));
  out.addTensor("scalar", {ElementType::F6E2M3FN, {}}, "s"sv);
  out.addTensor("empty", {ElementType::F32, {UINT64_MAX, 0}}, ""sv);
  out.addFeed({.name = "in"}, {ElementType("my.block", 4, 3), {4}}, "abcdef"sv);
  out.addMetadata({.program = "net"},
                  {.anchors = {{"w", "h", {ElementType::I4, {3}}, Direction::Output, true, {0, 1}}},
                   .flow = {{0}, {1}, {2}, {{0, "load"}}},
                   .replicationFactor = 2,
                   .training = true,
                   .seedHandle = "seed",
                   .engineOptions = {{"z", "1"}, {"a", "2"}},
                   .deviceOptions = {{"k", "v"}}});
}

TEST_F(SecondReader, AgreesOnEveryKindLayoutAndCodec) {
  writeFile(dir / "a.pop", fileOf([](Writer&) {}));
  expectAgreement();
  writeFile(dir / "a.pop", fileOf(addEverything, {.attributes = {{"by", "test"}}}));
  expectAgreement();
  output("poppack append a.pop --executable net=/bin/sh; poppack repack a.pop -o a.pop --compress");
  expectAgreement();
  output("poppack create - --executable a=/bin/sh --executable b=/bin/ls >> a.pop");
  expectAgreement();
}

TEST_F(SecondReader, AgreesOnCrossCompression) {
  writeFile(dir / "a.pop", fileOf(addEverything, {.compression = Compression::Cross, .level = 3}) +
                               libraryOf(kernelsOf(30, 2000, 2)));
  expectAgreement();
  output("poppack repack a.pop -o a.pop --drop k0 --drop k7");
  expectAgreement();
}

#ifdef POPPACK_WITH_SIGN
TEST_F(SecondReader, AgreesOnSignatures) {
  const std::string check = popread("signed") + " key.pub";
  writeFile(dir / "a.pop", fileOf(addEverything, {.attributes = {{"by", "test"}}}));
  output("poppack keygen key; poppack keygen other; poppack sign a.pop --key other");
  EXPECT_EQ(run(check).out, "untrusted\n");
  output("poppack sign a.pop --key key");
  EXPECT_EQ(output(check), "ok\n");
  EXPECT_THAT(output("poppack append a.pop --executable net=/bin/sh 2>&1"),
              HasSubstr("no longer hold"));
  EXPECT_EQ(run(check).out, "untrusted\n");
  output("poppack sign a.pop --key key; poppack repack a.pop -o a.pop --compress");
  EXPECT_EQ(output(check), "ok\n");
  expectAgreement();
}
#endif

TEST_F(SecondReader, AgreesOnWhatIsWrong) {
  std::string file = fileOf(addEverything);
  writeFile(dir / "a.pop", file.substr(0, kMiB));
  EXPECT_EQ(run(popread("verify")).out, "truncated\n");
  file[kMiB] ^= 1;
  writeFile(dir / "a.pop", file);
  EXPECT_EQ(run(popread("list")).out, "corrupt\n");
}

}  // namespace
}  // namespace poppack::test
