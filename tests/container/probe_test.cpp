
#include "support/doubles.hpp"

namespace poppack::test {
namespace {

std::string program(const std::string& name, Hash hash, const Target& target = {}) {
  return fileOf([&](Writer& out) {
    out.addExecutable({.name = name, .target = target, .hash = hash}, "code"sv);
  });
}

void require(const Input& input, const Expectations& expectations = {}) {
  if (const ProbeResult result = probe(input, expectations); !result) throw Error(*result.error);
}

TEST(Probe, TakesTwoSmallReadsWhateverTheSize) {
  for (const std::uint64_t size : {kMiB, 10'000 * kMiB}) {
    const auto source = std::make_shared<CountingSource>(hugeFile(size));
    EXPECT_EQ(Reader::checkFileForValidExecutable(source), Hash(7));
    EXPECT_EQ(source->ranges, 2U);
    EXPECT_LE(source->bytes, 8192U);
  }
}

TEST(Probe, TakesOneMoreReadForEachFurtherSegment) {
  const std::string one = program("net", 7);
  const auto source = std::make_shared<CountingSource>(memory(one + fileOf([](Writer&) {}) + one));
  EXPECT_EQ(probe(source, {.kinds = {Kind::Executable}, .hash = 7}).hash, Hash(7));
  EXPECT_EQ(source->ranges, 4U);
}

TEST(Probe, NeitherThrowsNorBlocksOnWhatIsNotAFile) {
  const TempDir dir;
  makeLink("loop", dir / "loop");
  writeFile(dir / "junk", noise(8192));
  for (const fs::path& path :
       {dir.path(), makePipe(dir / "fifo"), dir / "loop", dir / "junk", dir / "missing",
        fs::path(kOnWindows ? "NUL" : "/dev/zero"), fs::path()}) {
    EXPECT_FALSE(Reader::checkFileForValidExecutable(path)) << path;
    EXPECT_THAT(probe(path).error.value().what(), HasSubstr(toText(path)));
  }
}

TEST(Probe, ReportsASourceThatThrows) {
  struct Broken final : Source {
    std::string name() const override { return "bucket"; }
    std::uint64_t size() const override { return 4096; }
    void read(std::span<const ReadRequest> /*requests*/) const override {
      throw std::logic_error("no network");
    }
  };
  EXPECT_ERROR(require(std::make_shared<Broken>()), Io, "bucket: no network");
  EXPECT_FALSE(Reader::checkFileForValidExecutable(std::make_shared<Broken>()));
}

TEST(Probe, NamesForeignFilesForWhatTheyAre) {
  const std::vector<std::pair<std::string_view, const char*>> cases{
      {"", "it is empty"},
      {"version https://git-lfs.github.com/spec/v1\noid sha256:00\n", "Git LFS pointer"},
      {"\xef\xbb\xbf\r\n<!DOCTYPE HTML><title>404</title>", "HTML page"},
      {"<?xml version=\"1.0\"?><Error>", "XML"},
      {"\x1f\x8b\0\0\0\0\0\0{\"w\":{}}"sv, "safetensors"},
      {"GGUF\3\0\0\0"sv, "GGUF"},
      {"PK\3\4", "zip"},
      {"\177ELF\2\1", "ELF"},
      {"\x89POP\n\x1a\n", "text mode"},
      {"hello", "magic number"}};
  for (const auto& foreign : cases) {
    const auto source = memory(std::string(foreign.first));
    EXPECT_ERROR(require(source), NotPoppack, "not a Poppack file", foreign.second);
    EXPECT_ERROR(Reader{source}, NotPoppack, foreign.second);
    EXPECT_ERROR(StreamReader{source}, NotPoppack, foreign.second);
  }
}

TEST(Probe, GivesTheReasonWhenAnExpectationFails) {
  const auto source = memory(program("net", 7, {{{"arch", "a"}}}));
  EXPECT_ERROR(require(source, {.kinds = {Kind::Metadata}}), NotFound, "no metadata");
  EXPECT_ERROR(require(source, {.hash = 8}), Mismatch, "07, not ", "08");
  EXPECT_ERROR(require(source, {.program = "other"}), NotFound, "\"other\"");
  EXPECT_ERROR(require(source, {.targets = {Target{{{"arch", "b"}}}}}), NotFound, "arch=b",
               "arch=a");
  EXPECT_EQ(probe(source, {.targets = {Target{{{"arch", "a"}}}}}).hash, Hash(7));
}

TEST(Probe, NeedsAProgramsNameWhereThereAreSeveralHashes) {
  const std::string oneSegment = fileOf([](Writer& out) {
    out.addExecutable({.name = "a", .hash = 1}, ""sv);
    out.addExecutable({.name = "b", .hash = 2}, ""sv);
  });
  const std::string aHasMetadata =
      fileOf([](Writer& out) { out.addMetadata({.program = "a"}, {}); });
  for (const std::string& file : {oneSegment, program("a", 1) + program("b", 2)}) {
    const auto source = memory(file + aHasMetadata);
    EXPECT_FALSE(Reader::checkFileForValidExecutable(source));
    EXPECT_ERROR(require(source, {.hash = 1}), Ambiguous, "name a program");
    EXPECT_EQ(probe(source, {.hash = 2, .program = "b"}).hash, Hash(2));
    EXPECT_TRUE(probe(source, {.kinds = {Kind::Metadata}, .program = "a"}));
    EXPECT_ERROR(require(source, {.kinds = {Kind::Metadata}, .program = "b"}), NotFound,
                 "metadata");
  }
}

TEST(Probe, HashWithoutAnExecutableIsNotAValidExecutable) {
  const auto source =
      memory(fileOf([](Writer& out) { out.addOpaque({.program = "net", .hash = 7}, ""sv); }));
  EXPECT_FALSE(Reader::checkFileForValidExecutable(source));
  EXPECT_EQ(probe(source).hash, Hash(7));
}

TEST(ScanDirectory, GivesValidFilesByHashWhateverTheyAreCalled) {
  const TempDir dir;
  writeFile(dir / (Hash(2).toHex() + ".pop"), program("net", 1));
  writeFile(dir / "z.txt", program("net", 1));
  writeFile(dir / "no extension", program("net", 3));
  writeFile(dir / "cut.pop", program("net", 4).substr(0, 4000));
  writeFile(dir / "empty.pop", "");
  fs::create_directory(dir / "folder.pop");
  writeFile(dir / "folder.pop/deeper.pop", program("net", 5));
  makePipe(dir / "fifo.pop");

  const auto found = scanDirectory(dir.path());
  EXPECT_EQ(found.size(), 2U);
  EXPECT_THAT(found.at(1), ElementsAre(dir / (Hash(2).toHex() + ".pop"), dir / "z.txt"));
  EXPECT_THAT(found.at(3), ElementsAre(dir / "no extension"));
  EXPECT_TRUE(scanDirectory(dir / "missing").empty());
  EXPECT_ERROR(scanDirectory(dir / "z.txt"), Io, "z.txt", "Not a directory");
}

}  // namespace
}  // namespace poppack::test
