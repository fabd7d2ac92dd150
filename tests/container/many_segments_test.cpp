// What a file of many segments costs, in reads and in bytes read.

#include <fstream>

#include "support/doubles.hpp"

namespace poppack::test {
namespace {

std::string repeated(const std::string& segment, std::size_t count) {
  std::string file;
  for (std::size_t i = 0; i < count; ++i) file += segment;
  return file;
}

std::string segmentOf(std::size_t payloadSize, std::size_t sections = 1) {
  return fileOf([&](Writer& out) {
    for (std::size_t i = 0; i < sections; ++i) {
      out.addOpaque({.name = std::to_string(i)}, noise(payloadSize));
    }
  });
}

#ifndef _WIN32
// Of this thread alone.
std::uint64_t readCallsSoFar() {
  std::ifstream counts("/proc/thread-self/io");
  std::uint64_t count = 0;
  for (std::string name; counts >> name >> count && name != "syscr:";) {
  }
  return count;
}
#endif

void appendOpaque(const fs::path& path, const Limits& limits = {}) {
  Writer writer = Writer::append(path, {.limits = limits});
  writer.addOpaque({.name = "log"}, "line"sv);
  writer.close();
}

TEST(ManySegments, OpeningReadsEachByteAboutOnce) {
  // Indexes that lie within one read, across two, and beyond any.
  const std::string file =
      repeated(repeated(segmentOf(1), 50) + segmentOf(1, 100) + segmentOf(20'000), 20) +
      segmentOf(1, 1000);
  const auto source = std::make_shared<CountingSource>(memory(file));
  const Reader reader(source);
  EXPECT_EQ(reader.segments().size(), 1041U);
  EXPECT_EQ(reader.sections().size(), 4020U);
  EXPECT_LT(source->bytes, file.size() * 13 / 10);
  EXPECT_LT(source->calls, 150U);
}

#ifndef _WIN32
TEST(ManySegments, AppendCostsTheSameAfterTenTimesAsMany) {
  const TempDir dir;
  const auto readsOfAppendAfter = [&](std::size_t segments) {
    writeFile(dir / "a.pop", repeated(segmentOf(1), segments));
    for (int i = 0; i < 16; ++i) appendOpaque(dir / "a.pop");
    const std::uint64_t before = readCallsSoFar();
    appendOpaque(dir / "a.pop");
    return readCallsSoFar() - before;
  };
  const std::uint64_t few = readsOfAppendAfter(100);
  EXPECT_GE(few, 16U);
  EXPECT_LE(readsOfAppendAfter(1000), few + 8);
  verify(dir / "a.pop");
}
#endif

TEST(ManySegments, AppendStillKeepsTheLimitAndTheProgramsHash) {
  const TempDir dir;
  const fs::path path = dir / "a.pop";
  writeFile(path, fileOf([](Writer& out) {
              out.addExecutable({.name = "net", .hash = 7}, noise(100'000));
            }));
  for (int segments = 1; segments < 30; ++segments) appendOpaque(path, {.maxSegments = 30});
  EXPECT_ERROR(appendOpaque(path, {.maxSegments = 30}), LimitExceeded, "31", "maxSegments");

  Writer writer = Writer::append(path);
  writer.addExecutable({.name = "net", .target = {{{"arch", "b"}}}}, "another variant"sv);
  writer.close();
  EXPECT_EQ(Reader::checkFileForValidExecutable(path), Hash(7));
}

}  // namespace
}  // namespace poppack::test
