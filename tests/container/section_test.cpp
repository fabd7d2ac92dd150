#include <future>
#include <thread>

#include "support/doubles.hpp"

namespace poppack::test {
namespace {

class Reading : public testing::Test {
 protected:
  void SetUp() override {
    writeFile(path, fileOf([&](Writer& out) {
                out.addOpaque({.name = "plain"}, payload);
                out.addOpaque({.name = "packed"}, payload, {.compression = Compression::Zstd});
              }));
  }

  TempDir dir;
  fs::path path = dir / "a.pop";
  std::string payload = prose(9 * kMiB);
};

TEST_F(Reading, RangeCostsOnlyTheChunksThatItTouches) {
  const auto source = std::make_shared<CountingSource>(memory(readFile(path)));
  const Section section = Reader(source).opaque("plain");
  EXPECT_EQ(source->calls, 2U) << "a small index comes with its footer";
  source->reset();
  std::string out(2, '\0');
  section.readInto(out, 3 * kMiB - 1);
  EXPECT_EQ(source->bytes, 2 * kMiB);
  EXPECT_ERROR(section.view(), Unsupported, "cannot be mapped");
}

TEST_F(Reading, ManyRangesOfOneChunkReadItOnce) {
  const auto source = std::make_shared<CountingSource>(memory(readFile(path)));
  const Reader reader(source);
  for (const Section& section : reader.sections()) {
    std::string rows(payload.size(), '\0');
    std::string whole(payload.size(), '\0');
    std::vector<LoadRequest> requests{{section, whole}};
    for (std::size_t at = 0; at < rows.size(); at += 4096)
      requests.push_back({section, {&rows[at], 4096}, at});
    source->reset();
    reader.readInto(requests);
    EXPECT_EQ(source->bytes, section.storedSize());
    EXPECT_TRUE(sameBytes(rows, payload));
    EXPECT_TRUE(sameBytes(whole, payload));
  }
}

TEST_F(Reading, TakesBracedListsAndTemporaries) {
  const Reader reader(std::vector{path});
  std::string start(4, '\0');
  reader.readInto({{reader.opaque("plain"), start}});
  EXPECT_EQ(start, "line");
  EXPECT_EQ(reader.load({reader.opaque("plain"), reader.opaque("packed")}).size(), 2U);
  EXPECT_TRUE(
      sameBytes(Reader(Source::fromMemory(readFile(path))).opaque("plain").view(), payload));
}

TEST_F(Reading, RangePastTheEndIsRefused) {
  const Section section = Reader(path).opaque("plain");
  std::string out(2, '\0');
  EXPECT_ERROR(section.readInto(out, payload.size() - 1), InvalidArgument, "\"plain\"",
               "past its end");
  EXPECT_ERROR(section.readInto(out, UINT64_MAX), InvalidArgument, "past its end");
  EXPECT_ERROR(section.view(payload.size() + 1), InvalidArgument, "past its end");
  EXPECT_ERROR(section.view(1, UINT64_MAX), InvalidArgument, "past its end");
}

TEST_F(Reading, ResultsOutliveTheReaderAndTheFile) {
  const View view = Reader(path).opaque("plain").view(5);
  const auto stream = Reader(path).opaque("packed").stream();
  fs::remove(path);
  EXPECT_TRUE(sameBytes(view, payload.substr(5)));
  std::string word;
  *stream >> word;
  EXPECT_EQ(word, "line");
}

TEST_F(Reading, CopyOnWriteChangesNeitherTheFileNorOtherViews) {
  for (const Input& input : {Input(path), Input(memory(readFile(path)))}) {
    const Section section = Reader(input).opaque("plain");
    Buffer mine = section.viewCopyOnWrite();
    EXPECT_TRUE(sameBytes(mine, payload));
    mine.data()[0] = std::byte{0};
    EXPECT_TRUE(sameBytes(section.view(), payload));
    EXPECT_TRUE(sameBytes(section.viewCopyOnWrite(), payload));
    verify(input);
  }
}

TEST_F(Reading, StreamSeeksAndUngetsLikeAFile) {
  const auto stream = Reader(path).opaque("packed").stream();
  EXPECT_EQ(stream->seekg(kMiB).get(), payload[kMiB]);
  EXPECT_EQ(stream->unget().unget().get(), payload[kMiB - 1]);
  EXPECT_EQ(stream->seekg(-1, std::ios::end).get(), payload.back());
  EXPECT_EQ(stream->get(), EOF);
  stream->clear();
  EXPECT_TRUE(stream->seekg(1, std::ios::end).fail());
  stream->clear();
  EXPECT_TRUE(stream->seekg(-1, std::ios::beg).fail());
}

TEST_F(Reading, OneReaderServesManyThreads) {
  const Reader reader(path, {.threads = 2});
  std::vector<std::future<bool>> results(4);
  for (auto& result : results) {
    result = std::async(std::launch::async, [&] {
      return sameBytes(reader.opaque("plain").view(), payload) &&
             sameBytes(reader.load(reader.sections())[1], payload);
    });
  }
  for (auto& result : results) EXPECT_TRUE(result.get());
}

#ifndef _WIN32
TEST_F(Reading, ReaderSurvivesAFork) {
  const Section section = Reader(path, {.threads = 2}).opaque("packed");
  ASSERT_TRUE(sameBytes(section.load(), payload));
  EXPECT_EQ(0, inChildProcess([&] { EXPECT_TRUE(sameBytes(section.load(), payload)); }));
}
#endif

TEST_F(Reading, StreamReaderSkipsMixesReadsAndListsSegments) {
  PipeStream pipe(readFile(path) + fileOf([](Writer&) {}, {.attributes = {{"last", true}}}));
  StreamReader reader(pipe);
  EXPECT_ERROR(reader.load(), InvalidState, "no current section");
  EXPECT_EQ(reader.next().value().size, payload.size());
  EXPECT_EQ(reader.stream().get(), 'l');

  EXPECT_EQ(reader.next().value().size, std::nullopt);
  std::string start(5, '\0');
  EXPECT_EQ(reader.read(start), 5U);
  EXPECT_EQ(reader.stream().get(), '0');
  EXPECT_TRUE(sameBytes(reader.load(), payload.substr(6)));
  EXPECT_EQ(reader.read(start), 0U);

  EXPECT_FALSE(reader.next());
  EXPECT_FALSE(reader.next());
  ASSERT_EQ(reader.segments().size(), 2U);
  EXPECT_TRUE(reader.segments()[1].attributes.contains("last"));
}

}  // namespace
}  // namespace poppack::test
