#include <sstream>

#include "support/forgery.hpp"
#include "support/support.hpp"

namespace poppack::test {
namespace {

// The file that repack() or merge() makes, which must be valid.
std::string rewritten(decltype(repack)& rewrite, const Reader& in,
                      const RewriteOptions& options = {}) {
  std::ostringstream out;
  rewrite(in, out, options);
  verify(memory(out.str()));
  return out.str();
}

RewriteOptions without(const std::string& name) {
  return {.keep = [name](const Section& section) { return section.name() != name; }};
}

std::string tiedWeights() {
  return fileOf([](Writer& out) {
    out.addTensor("zeros", {.shape = {4}}, "0000"sv);
    const SectionId embedding = out.addTensor("embedding", {.shape = {4}}, "0000"sv);
    out.addAlias({.name = "head"}, embedding);
    out.addAlias({.name = "third"}, embedding);
  });
}

TEST(Repack, CompressingAndBackGivesTheSameBytes) {
  const TempDir dir;
  const fs::path path = dir / "a.pop";
  Writer writer(path, {.attributes = {{"by", "test"}}});
  writer.addExecutable({.name = "net"}, prose(5 * kMiB), {.alignment = 65536});
  writer.addAlias({.name = "tied"}, writer.addOpaque({.name = "x"}, noise(100)));
  writer.addMetadata({.program = "net"}, {.anchors = {{.name = "x"}}});
  writer.close();
  writer = Writer::append(path);
  writer.addOpaque({.name = "x"}, "conflicts with the first"sv);
  writer.close();
  const std::string original = readFile(path);

  repack(Reader(path), path, {.writer = {.compression = Compression::Zstd}});
  EXPECT_LT(fs::file_size(path), kMiB);
  repack(Reader(path), path, {.writer = {.compression = Compression::None}});
  EXPECT_TRUE(sameBytes(readFile(path), original));
}

TEST(Repack, MakesAStreamedSectionMappable) {
  const Reader streamed(memory(fileOf([](Writer& out) { out.beginOpaque({}).write("bytes"sv); })));
  EXPECT_EQ(text(Reader(memory(rewritten(repack, streamed))).opaque("").view()), "bytes");
}

TEST(Repack, StoresEqualPayloadsOnceWithoutTyingThem) {
  const Reader reader(memory(rewritten(repack, Reader(memory(tiedWeights())))));
  EXPECT_EQ(reader.tensor("embedding").layout(), Layout::Duplicate);
  EXPECT_EQ(reader.tensor("head").layout(), Layout::Alias);
  EXPECT_EQ(reader.tensor("head").original(), reader.tensor("embedding"));
  EXPECT_EQ(text(reader.tensor("head").view()), "0000");
  EXPECT_TRUE(sameBytes(rewritten(repack, reader, {.deduplicate = false}), tiedWeights()));
}

TEST(Repack, ComparesBytesAndNotOnlyDigests) {
  Forgery file(fileOf([](Writer& out) {
    out.addOpaque({.name = "a"}, "first"sv);
    out.addOpaque({.name = "b"}, "other"sv);
  }));
  file.set(file.entry(1), file.get<Hash>(file.entry(0)));
  EXPECT_EQ(
      text(Reader(memory(rewritten(repack, Reader(memory(file.sealed()))))).opaque("b").load()),
      "other");
}

TEST(Repack, AliasesOutliveTheirOriginalAndStayTied) {
  const Reader reader(
      memory(rewritten(repack, Reader(memory(tiedWeights())), without("embedding"))));
  EXPECT_THAT(namesOf(reader.sections()), ElementsAre("zeros", "head", "third"));
  EXPECT_EQ(text(reader.tensor("head").load()), "0000");
  EXPECT_EQ(reader.tensor("third").original(), reader.tensor("head"));
}

TEST(Repack, ProgramKeepsItsHashWhenItsFirstVariantIsDropped) {
  for (const std::optional<Hash> stated : {std::optional<Hash>(), std::optional<Hash>(9)}) {
    const Reader both(memory(fileOf([&](Writer& out) {
      out.addExecutable({.name = "net", .format = "old", .hash = stated}, "1"sv);
      out.addExecutable({.name = "net", .target = {.features = {"new"}}}, "2"sv);
    })));
    const auto isNew = [](const Section& section) { return section.descriptor().format.empty(); };
    EXPECT_EQ(Reader::checkFileForValidExecutable(memory(rewritten(repack, both, {isNew}))),
              both.readExecutableHash());
  }
}

TEST(Repack, UnknownKindSurvives) {
  const std::string future = Forgery(tiedWeights()).setKind(0, 77).sealed();
  EXPECT_TRUE(sameBytes(rewritten(repack, Reader(memory(future)), {.deduplicate = false}), future));
}

TEST(Repack, NeverGivesDamageANewChecksum) {
  const TempDir dir;
  std::string file = tiedWeights();
  file[file.find("0000")] = '1';
  writeFile(dir / "a.pop", file);
  EXPECT_ERROR(repack(Reader(dir / "a.pop"), dir / "a.pop"), Corrupt, "tensor \"zeros\"");
  EXPECT_ERROR(repack(Reader(dir / "a.pop", {.skipPayloadVerification = true}), dir / "a.pop"),
               Corrupt, "tensor \"zeros\"");
  EXPECT_TRUE(sameBytes(readFile(dir / "a.pop"), file));
}

TEST(Merge, KeepsOneSectionOfEachIdentityAsOnConflictSays) {
  const auto checkpoint = memory(fileOf(
      [](Writer& out) {
        out.addTensor("new", {}, "n"sv);
        out.addTensor("zeros", {.shape = {4}}, "1111"sv);
      },
      {.attributes = {{"step", 9}}}));
  const std::vector<Input> files{memory(tiedWeights()), memory(tiedWeights()), checkpoint};
  EXPECT_ERROR(rewritten(merge, Reader(files)), Conflict, "tensor \"zeros\"");
  EXPECT_NO_THROW(rewritten(merge, Reader(files), without("zeros")));

  const Reader merged(memory(rewritten(merge, Reader(files, {.onConflict = OnConflict::Last}))));
  EXPECT_EQ(merged.segments().size(), 1U);
  EXPECT_THAT(namesOf(merged.sections()),
              ElementsAre("zeros", "embedding", "head", "third", "new"));
  EXPECT_EQ(text(merged.tensor("zeros").load()), "1111");
  EXPECT_EQ(merged.tensor("head").original(), merged.tensor("embedding"));
  EXPECT_TRUE(merged.attributes().contains("step"));
}

TEST(Merge, NeverPutsAnOldHashOnNewCode) {
  const auto old = memory(fileOf([](Writer& out) {
    out.addExecutable({.name = "net"}, "old"sv);
    out.addMetadata({.program = "net", .hash = 1}, {});
  }));
  const auto code = [](std::string_view bytes) {
    return memory(fileOf([&](Writer& out) { out.addExecutable({.name = "net"}, bytes); }));
  };
  const ReaderOptions last{.onConflict = OnConflict::Last};
  EXPECT_ERROR(rewritten(merge, Reader({old, code("new")}, last)), Conflict, "from a build with");
  const Reader unstated(memory(rewritten(merge, Reader({code("old"), code("new")}, last))));
  EXPECT_EQ(unstated.readExecutableHash(), Reader(code("new")).readExecutableHash());
}

TEST(Merge, NeverUntiesWeightsInSilence) {
  const auto checkpoint =
      memory(fileOf([](Writer& out) { out.addTensor("embedding", {.shape = {4}}, "1111"sv); }));
  const Reader both({memory(tiedWeights()), checkpoint}, {.onConflict = OnConflict::Last});
  EXPECT_ERROR(rewritten(merge, both), Conflict, "tensor \"head\"", "replaced too");
}

TEST(Merge, RefusesVariantsThatStateDifferentHashes) {
  const auto variant = [](const std::string& arch, Hash hash) {
    return memory(fileOf([&](Writer& out) {
      out.addExecutable({.name = "net", .target = {{{"arch", arch}}}, .hash = hash}, arch);
    }));
  };
  EXPECT_ERROR(rewritten(merge, Reader({variant("a", 1), variant("b", 2)})), Conflict, "hash");
  const std::string merged = rewritten(merge, Reader({variant("a", 1), variant("b", 1)}));
  EXPECT_EQ(Reader::checkFileForValidExecutable(memory(merged)), Hash(1));
}

}  // namespace
}  // namespace poppack::test
