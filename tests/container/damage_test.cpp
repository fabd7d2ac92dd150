#include "support/kernels.hpp"
#include "support/support.hpp"

namespace poppack::test {
namespace {

// Every layout and kind, attributes, a nested file and a second segment.
struct Specimen {
  std::vector<std::string> payloads{
      "machine code",         prose(900),       "streamed",      "wxyz", "wxyz", "", "items",
      fileOf([](Writer&) {}), "second segment", "second segment"};
  std::string first = fileOf(
      [this](Writer& out) {
        out.addExecutable({.name = "net", .hash = 7, .attributes = {{"O", 3}}}, payloads[0]);
        out.addOpaque({.name = "packed"}, payloads[1], {.compression = Compression::Zstd});
        out.beginOpaque({.name = "streamed"}).write(payloads[2]);
        out.addAlias({.name = "tied"}, out.addTensor("w", {ElementType::F16, {2}}, payloads[3]));
        out.addMetadata({.program = "net"}, {.anchors = {{.name = "w"}}});
        out.addFeed({.name = "feed"}, {}, payloads[6]);
        out.addOpaque({.name = "nested"}, payloads[7], {.alignment = 4096});
      },
      {.attributes = {{"by", "test"}}});
  std::string whole = first + withDuplicate();

  std::string withDuplicate() const {
    const std::string twice = fileOf([this](Writer& out) {
      out.addOpaque({}, payloads[8]);
      out.addOpaque({.target = {{{"arch", "sm_90"}}, {"fp8"}}}, payloads[9]);
    });
    std::ostringstream once;
    repack(Reader(memory(twice)), once);
    EXPECT_EQ(Reader(memory(once.str())).sections().back().layout(), Layout::Duplicate);
    return once.str();
  }
};

bool throwsError(const std::function<void()>& work) {
  try {
    work();
    return false;
  } catch (const Error&) {
    return true;
  }
}

// Errors are fine here. Wrong bytes are not.
void expectNoWrongBytes(const Input& input, const std::vector<std::string>& payloads) {
  throwsError([&] {
    const std::vector<Section> sections = Reader(input).sections();
    ASSERT_EQ(sections.size(), payloads.size());
    for (std::size_t i = 0; i < sections.size(); ++i) {
      throwsError([&] { EXPECT_TRUE(sameBytes(sections[i].load(), payloads[i])); });
    }
  });
  throwsError([&] {
    StreamReader reader(input);
    for (std::size_t i = 0; const auto section = reader.next(); ++i) {
      EXPECT_TRUE(section->original || sameBytes(reader.load(), payloads.at(i)));
    }
  });
}

std::string flipped(std::string file, std::size_t offset) {
  file.at(offset) = static_cast<char>(file[offset] ^ (1 << offset % 8));
  return file;
}

TEST(Damage, FlippedBitInAnyByteIsFoundAndNeverReturned) {
  const Specimen specimen;
  verify(memory(specimen.whole));
  RecordProperty("faults", static_cast<int>(specimen.whole.size()));
  for (std::size_t offset = 0; offset < specimen.whole.size(); ++offset) {
    const auto source = memory(flipped(specimen.whole, offset));
    ASSERT_TRUE(throwsError([&] { verify(source); })) << offset;
    expectNoWrongBytes(source, specimen.payloads);
    ASSERT_FALSE(HasFailure()) << offset;
  }
}

TEST(Damage, FlippedBitInAnyByteOfAChainIsFoundAndNeverReturned) {
  const std::vector<std::string> kernels = kernelsOf(4, 300);
  const std::string file = libraryOf(kernels);
  ASSERT_LT(Reader(memory(file)).sections().back().storedSize(), 150);
  RecordProperty("faults", static_cast<int>(file.size()));
  for (std::size_t offset = 0; offset < file.size(); ++offset) {
    const auto source = memory(flipped(file, offset));
    ASSERT_TRUE(throwsError([&] { verify(source); })) << offset;
    expectNoWrongBytes(source, kernels);
    ASSERT_FALSE(HasFailure()) << offset;
  }
}

TEST(Damage, EveryTruncationSaysSoExceptBetweenSegments) {
  const Specimen specimen;
  for (std::size_t size = 1; size < specimen.whole.size(); ++size) {
    const auto source = Source::fromMemory({specimen.whole.data(), size});
    if (size == specimen.first.size()) {
      verify(source);
      EXPECT_EQ(Reader::checkFileForValidExecutable(source), Hash(7));
      continue;
    }
    EXPECT_ERROR(verify(source), Truncated, "truncated");
    EXPECT_ERROR(Reader{source}, Truncated, "truncated");
    EXPECT_FALSE(probe(source));
    ASSERT_FALSE(HasFailure()) << size;
  }
}

TEST(Damage, BadChunkIsNamedByEveryWayOfReadingAndSparesTheOthers) {
  const std::string payload = noise(5 * kMiB);
  const TempDir dir;
  const std::string file =
      fileOf([&](Writer& out) { out.addTensor("w", {.shape = {5 * kMiB}}, payload); });
  writeFile(dir / "a.pop", flipped(flipped(file, 4096 + 2 * kMiB), 4096 + 4 * kMiB));
  const Section section = Reader(dir / "a.pop", {.threads = 4}).tensor("w");
  const char* message = "a.pop: tensor \"w\": chunk 2 (file offset 2101248) fails its checksum";
  std::string out(payload.size(), '\0');

  EXPECT_ERROR(section.load(), Corrupt, message);
  EXPECT_ERROR(section.view(), Corrupt, message);
  EXPECT_ERROR(section.view(3 * kMiB - 1, 1), Corrupt, message);
  EXPECT_ERROR(section.viewCopyOnWrite(), Corrupt, message);
  EXPECT_ERROR(section.readInto({out.data(), 1}, 3 * kMiB - 1), Corrupt, message);
  EXPECT_ERROR(section.stream()->read(out.data(), 5 * kMiB), Corrupt, message);
  EXPECT_ERROR(section.stream()->ignore(5 * kMiB), Corrupt, message);
  EXPECT_ERROR(verify(dir / "a.pop"), Corrupt, "a.pop: tensor \"w\"", "fails its checksum");

  EXPECT_TRUE(sameBytes(section.view(0, 2 * kMiB), payload.substr(0, 2 * kMiB)));
  EXPECT_TRUE(probe(dir / "a.pop"));
  const Reader trusting(dir / "a.pop", {.skipPayloadVerification = true});
  EXPECT_NE(text(trusting.tensor("w").load())[2 * kMiB], payload[2 * kMiB]);
}

TEST(Damage, StreamReaderWithholdsTheLastBytesAndStaysFailed) {
  const std::string file = fileOf([](Writer& out) { out.addOpaque({.name = "x"}, "payload"sv); });
  StreamReader reader(memory(flipped(file, file.find("payload"))));
  ASSERT_TRUE(reader.next());
  std::string out(7, '\0');
  EXPECT_ERROR(reader.stream().read(out.data(), 7), Corrupt, "opaque \"x\"");
  EXPECT_ERROR(reader.read(out), Corrupt, "opaque \"x\"");
  EXPECT_ERROR(reader.next(), Corrupt, "opaque \"x\"");
}

TEST(Damage, DownloadResumedFromAnotherBuildIsCaught) {
  const auto build = [](char version) {
    return fileOf([&](Writer& out) {
      out.addOpaque({.name = "a"}, std::string(100, version));
      out.addOpaque({.name = "b"}, std::string(100, version));
    });
  };
  // Between two sections, so that each of them is whole.
  const std::size_t seam = build('1').rfind("SECT");
  const auto mixed = memory(build('1').substr(0, seam) + build('2').substr(seam));
  EXPECT_ERROR(verify(mixed), Corrupt, "resumed");
  EXPECT_ERROR(Reader(mixed).opaque("a").load(), Corrupt, "checksum");
}

TEST(Damage, BytesAfterTheLastSegmentAreRefused) {
  for (const std::string& extra : {std::string("\n"), std::string(4096, '\0')}) {
    const auto source = memory(Specimen().first + extra);
    EXPECT_ERROR(verify(source), Corrupt, "are not a segment");
    EXPECT_FALSE(probe(source));
  }
}

}  // namespace
}  // namespace poppack::test
