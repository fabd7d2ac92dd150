#include <random>
#include <sstream>

#include "support/doubles.hpp"

namespace poppack::test {
namespace {

// The size, the compression, and whether the size is unknown to the writer.
class RoundTrip : public testing::TestWithParam<std::tuple<std::size_t, Compression, bool>> {
 protected:
  void SetUp() override {
    const auto [size, compression, streamed] = GetParam();
    // Chunks that compress, and chunks that do not.
    payload = prose(size / 2) + noise(size - size / 2);
    Writer writer(dir / "a.pop", {.compression = compression, .threads = 3});
    if (streamed) {
      writer.beginOpaque({.name = "blob"}).stream() << payload;
    } else {
      writer.addOpaque({.name = "blob"}, payload);
    }
    writer.addOpaque({.name = "next"}, "next"sv);
    writer.close();
  }

  TempDir dir;
  std::string payload;
};

TEST_P(RoundTrip, EveryWayOfReadingGivesThePayload) {
  const Section section = Reader(dir / "a.pop", {.threads = 3}).opaque("blob");
  EXPECT_EQ(section.size(), payload.size());
  EXPECT_TRUE(sameBytes(section.load(), payload));

  std::string streamed(payload.size() + 1, '\0');
  const auto stream = section.stream();
  stream->read(streamed.data(), static_cast<std::streamsize>(streamed.size()));
  EXPECT_TRUE(sameBytes({streamed.data(), static_cast<std::size_t>(stream->gcount())}, payload));

  const bool framed = std::get<1>(GetParam()) != Compression::None || std::get<2>(GetParam());
  EXPECT_EQ(section.layout(), framed ? Layout::Framed : Layout::Contiguous);
  if (framed && !payload.empty()) {
    EXPECT_ERROR(section.view(), Unsupported, "poppack repack");
  } else {
    EXPECT_TRUE(sameBytes(section.view(), payload));
  }

  PipeStream pipe(readFile(dir / "a.pop"));
  StreamReader forward(pipe, {.threads = 3});
  ASSERT_TRUE(forward.next());
  EXPECT_TRUE(sameBytes(forward.load(), payload));
  EXPECT_EQ(forward.next().value().info.name(), "next");
  EXPECT_FALSE(forward.next());

  const Reader plain(memory(fileOf([&](Writer& out) { out.addOpaque({.name = "x"}, payload); })));
  EXPECT_EQ(section.digest(), plain.opaque("x").digest());
}

TEST_P(RoundTrip, AnyRangeCanBeRead) {
  const Section section = Reader(dir / "a.pop").opaque("blob");
  const auto stream = section.stream();
  std::mt19937_64 random(payload.size());
  for (int round = 0; round < 12; ++round) {
    const std::size_t offset = random() % (payload.size() + 1);
    const std::string expected =
        payload.substr(offset, random() % (round % 2 == 0 ? 99 : 4 * kMiB));
    std::string out(expected.size(), '\0');
    section.readInto(out, offset);
    EXPECT_TRUE(sameBytes(out, expected));

    out.assign(out.size(), '\0');
    stream->seekg(static_cast<std::streamoff>(offset));
    ASSERT_TRUE(stream->read(out.data(), static_cast<std::streamsize>(out.size())));
    EXPECT_TRUE(sameBytes(out, expected));
    EXPECT_EQ(stream->tellg(), offset + out.size());
    EXPECT_TRUE(!section.isContiguous() || sameBytes(section.view(offset, out.size()), expected));
  }
}

INSTANTIATE_TEST_SUITE_P(
    AtChunkBoundaries, RoundTrip,
    testing::Combine(testing::Values(0, 1, kMiB - 1, kMiB, kMiB + 1, 14 * kMiB + 12345),
                     testing::Values(Compression::None, Compression::Zstd), testing::Bool()));

TEST(Determinism, BytesDependOnNeitherThreadsNorTheSizesOfWrites) {
  const std::string payload = prose(9 * kMiB) + noise(kMiB + 77);
  for (const Compression compression : {Compression::None, Compression::Zstd}) {
    const auto written = [&](unsigned threads, std::size_t piece) {
      const auto fill = [&](Writer& out) {
        for (const bool sized : {false, true}) {
          SectionWriter section =
              out.beginOpaque({.name = sized ? "sized" : "unsized"},
                              {.size = sized ? std::optional(payload.size()) : std::nullopt});
          for (std::size_t at = 0; at < payload.size(); at += piece) {
            section.stream() << std::string_view(payload).substr(at, piece) << std::flush;
          }
          section.close();
        }
      };
      return fileOf(fill, {.compression = compression, .threads = threads});
    };
    const std::string reference = written(1, payload.size());
    EXPECT_TRUE(sameBytes(written(1, 999), reference));
    EXPECT_TRUE(sameBytes(written(2, 5 * kMiB / 2), reference));
    EXPECT_TRUE(sameBytes(written(2, payload.size() - 1), reference));
    EXPECT_TRUE(sameBytes(written(5, 70'000), reference));
  }
}

TEST(Determinism, MemoryAFileAndASourceGiveTheSameBytes) {
  const TempDir dir;
  for (const std::size_t size : {std::size_t{0}, std::size_t{300}, 5 * kMiB + 1}) {
    const std::string payload = prose(size);
    writeFile(dir / "payload", payload);
    for (const Compression compression : {Compression::None, Compression::Zstd}) {
      const auto written = [&](const Payload& from) {
        return fileOf([&](Writer& out) { out.addOpaque({.name = "x"}, from); },
                      {.compression = compression});
      };
      EXPECT_TRUE(sameBytes(written(Payload::from(dir / "payload")), written(payload))) << size;
      EXPECT_TRUE(sameBytes(written(Payload::from(memory(payload))), written(payload))) << size;
    }
  }
}

TEST(ManySections, LoadTogetherInTheOrderAskedForWithFewReads) {
  constexpr std::size_t kCount = 10'000;
  const std::string pool = prose(kCount + 1000);
  const auto payloadOf = [&](std::size_t i) { return std::string_view(pool).substr(i, i % 1000); };
  const TempDir dir;
  Writer writer(dir / "a.pop", {.threads = 3});
  for (std::size_t i = 0; i < kCount; ++i) {
    writer.addTensor(std::to_string(i), {ElementType::U8, {payloadOf(i).size()}}, payloadOf(i),
                     {.compression = i / 100 % 2 == 0 ? Compression::None : Compression::Zstd});
  }
  writer.close();
  verify(dir / "a.pop");

  const auto counted = std::make_shared<CountingSource>(memory(readFile(dir / "a.pop")));
  for (const Input& input : {Input(dir / "a.pop"), Input(counted)}) {
    const Reader reader(input, {.threads = 3});
    std::vector<Section> sections = reader.sections();
    std::ranges::reverse(sections);
    sections.push_back(sections.front());
    counted->reset();
    const std::vector<Buffer> loaded = reader.load(sections);
    for (std::size_t i = 0; i <= kCount; ++i) {
      ASSERT_TRUE(sameBytes(loaded[i], payloadOf(kCount - 1 - i % kCount))) << i;
    }
  }
  EXPECT_LE(counted->calls, 8U);
}

TEST(LargeFile, OffsetsPastFourGiBWork) {
  constexpr std::uint64_t kSize = (4ULL << 30) + 2 * kMiB;
  const Reader reader(hugeFile(kSize));
  EXPECT_EQ(reader.executable().size(), kSize);
  EXPECT_EQ(text(reader.opaque("after").load()), "the end");
  std::string tail(8, 'x');
  reader.executable().readInto(tail, kSize - 8);
  EXPECT_EQ(tail, std::string(8, '\0'));
  EXPECT_EQ(reader.executable().stream()->seekg(0, std::ios::end).tellg(), kSize);
}

TEST(EmptyFile, WithNoSectionsIsValid) {
  const auto source = memory(fileOf([](Writer&) {}));
  EXPECT_EQ(source->size(), 4096U);
  verify(source);
  EXPECT_TRUE(probe(source));
  EXPECT_FALSE(Reader::checkFileForValidExecutable(source));
  const Reader reader(source);
  EXPECT_TRUE(reader.load(reader.sections()).empty());
  EXPECT_ERROR(reader.executable(), NotFound, "no executable");
  EXPECT_ERROR(reader.readExecutableHash(), NotFound, "no hash");
}

}  // namespace
}  // namespace poppack::test
