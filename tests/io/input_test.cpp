
#include <array>
#include <cstdlib>
#include <fstream>
#include <sstream>

#include "support/doubles.hpp"

namespace poppack::test {
namespace {

std::string smallFile() {
  return fileOf([](Writer& out) { out.addExecutable({.name = "net", .hash = 7}, "code"sv); });
}

#ifndef _WIN32
// How many bytes this process has read so far, by the kernel's count.
std::uint64_t bytesRead() {
  std::string label;
  std::uint64_t count = 0;
  std::ifstream("/proc/self/io") >> label >> count;
  return count;
}
#endif

TEST(Input, StreamIsReadFromItsPositionAndLeftThere) {
  std::istringstream stream("prefix" + smallFile());
  stream.exceptions(std::ios::failbit | std::ios::eofbit);
  stream.seekg(6);
  EXPECT_EQ(Reader::checkFileForValidExecutable(stream), Hash(7));
  EXPECT_EQ(text(Reader(stream).executable().load()), "code");
  EXPECT_EQ(stream.tellg(), 6);
  verify(stream);
}

TEST(Input, KindsCanBeMixedInOneReader) {
  const TempDir dir;
  const auto holding = [](const std::string& name) {
    return fileOf([&](Writer& out) { out.addOpaque({.name = name}, name); });
  };
  writeFile(dir / "a.pop", holding("path"));
  std::istringstream stream(holding("stream"));
  const Reader reader({dir / "a.pop", stream, memory(holding("memory"))});
  const std::vector<Buffer> loaded = reader.load(reader.sections());
  ASSERT_EQ(loaded.size(), 3U);
  EXPECT_EQ(text(loaded[0]) + text(loaded[1]) + text(loaded[2]), "pathstreammemory");
}

TEST(Input, WhatCannotSeekIsReferredToStreamReader) {
  const TempDir dir;
  EXPECT_ERROR(Reader{makePipe(dir / "fifo")}, Io, "fifo", "StreamReader");
  PipeStream pipe(smallFile());
  EXPECT_ERROR(Reader{pipe}, Io, "StreamReader");
}

std::string allOf(const Source& source) {
  std::string bytes(source.size(), '\0');
  source.read(std::array{ReadRequest{0, bytes}});
  return bytes;
}

TEST(Input, OpensWhatCanSeekWithoutACopy) {
  const TempDir dir;
  writeFile(dir / "file", "0123456789"sv);
  std::istringstream stream("0123456789");
  const auto notCopied = [](Bytes) { ADD_FAILURE() << "it was copied"; };
  for (const Input& input : {Input(dir / "file"), Input(stream), Input(memory("0123456789"))}) {
    EXPECT_EQ(allOf(*input.open(notCopied)), "0123456789");
    const auto part = input.range(2, 3).named("part").open(notCopied);
    EXPECT_EQ(part->name() + " " + allOf(*part), "part 234");
    EXPECT_ERROR(input.range(8, 3).open(), Truncated, "ends at byte 10");
  }
  EXPECT_ERROR(Input(dir / "missing").open(), Io, "missing", "No such file");
}

TEST(Input, OpensAPipeOfAnySizeByCopyingIt) {
  for (const std::size_t size : {std::size_t{0}, std::size_t{5}, std::size_t{17 * kMiB + 1}}) {
    const std::string bytes = noise(size);
    PipeStream pipe(bytes);
    std::uint64_t reported = 0;
    const CallScope scope(
        {.onProgress = [&](std::uint64_t done, std::uint64_t) { reported = done; }});
    const auto copy = Input(pipe).named("piped").open();
    EXPECT_EQ(copy->name(), "piped");
    EXPECT_TRUE(sameBytes(allOf(*copy), bytes));
    EXPECT_EQ(reported, size);
  }
}

#ifndef _WIN32
TEST(Input, AnEndlessOneIsNotCopiedIfItsStartIsRefused) {
  const auto refuse = [](Bytes) { throw Error(ErrorCode::Unsupported, "not this"); };
  EXPECT_ERROR(Input("/dev/zero").open(refuse), Unsupported, "/dev/zero: not this");
}
#endif

TEST(Input, UnusableOneIsRefusedWithItsCause) {
  const TempDir dir;
  EXPECT_ERROR(Reader{dir.path()}, Io, "Is a directory");
  EXPECT_ERROR(Reader{dir / "missing.pop"}, Io, "missing.pop", "No such file");
  EXPECT_ERROR(Reader{std::shared_ptr<Source>()}, InvalidArgument, "null");
  EXPECT_ERROR(Reader{std::vector<Input>()}, InvalidArgument, "at least one");
  std::ifstream unopened(dir / "missing.pop");
  EXPECT_ERROR(Reader{unopened}, Io, "never opened");
}

TEST(Input, FileCutWhileOpenIsAnErrorAndNotASignal) {
  const TempDir dir;
  writeFile(dir / "a.pop", fileOf([](Writer& out) { out.addOpaque({.name = "x"}, noise(kMiB)); }));
  const Section section = Reader(dir / "a.pop").opaque("x");
  fs::resize_file(dir / "a.pop", 8192);
  EXPECT_ERROR(section.load(), Truncated, "a.pop", "opaque \"x\"", "truncated while open");
  EXPECT_ERROR(section.view(), Truncated, "truncated while open");
}

#ifndef _WIN32
TEST(Preload, ReadsTheWholeFileWhenAskedByCallOptionOrEnvironment) {
  const TempDir dir;
  const fs::path path = dir / "a.pop";
  writeFile(path, fileOf([](Writer& out) { out.addExecutable({.name = "x"}, prose(8 * kMiB)); }));
  const auto readsAll = [](const std::function<void()>& work) {
    const std::uint64_t before = bytesRead();
    work();
    return bytesRead() - before >= 8 * kMiB;
  };
  EXPECT_FALSE(readsAll([&] { Reader{path}; }));
  EXPECT_TRUE(readsAll([&] { EXPECT_TRUE(preload(path)); }));
  EXPECT_TRUE(readsAll([&] { Reader(path, {.preload = true}); }));
  ::setenv("POPPACK_PRELOAD", "1", 1);
  EXPECT_TRUE(readsAll([&] { Reader{path}; }));
  EXPECT_FALSE(readsAll([&] { EXPECT_TRUE(probe(path, {.program = "x"})); }));
  ::unsetenv("POPPACK_PRELOAD");
}
#endif

TEST(Preload, FailureIsLoggedAndHarmless) {
  const TempDir dir;
  const CapturedLog log;
  EXPECT_FALSE(preload(dir / "missing.pop"));
  EXPECT_FALSE(preload(makePipe(dir / "fifo")));
  EXPECT_THAT(log.messages(),
              ElementsAre(HasSubstr("missing.pop: preload failed"), HasSubstr("a pipe")));
}

}  // namespace
}  // namespace poppack::test
