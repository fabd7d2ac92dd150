#ifndef _WIN32
#include <sys/resource.h>
#include <sys/wait.h>
#endif

#include <csignal>
#include <future>
#include <thread>

#include "support/support.hpp"

namespace poppack::test {
namespace {

class Append : public testing::Test {
 protected:
  void SetUp() override { writeFile(path, before); }

  void append(const std::string& name, std::string_view payload) const {
    Writer writer = Writer::append(path);
    writer.addOpaque({.name = name}, payload);
    writer.close();
  }

  void appendExecutables(const std::vector<std::string>& archs) const {
    Writer writer = Writer::append(path);
    for (const std::string& arch : archs) {
      writer.addExecutable({.name = "net", .target = {{{"arch", arch}}}}, "newer " + arch);
    }
    writer.close();
  }

  TempDir dir;
  fs::path path = dir / "a.pop";
  std::string before = fileOf([](Writer& out) {
    out.addExecutable({.name = "net", .target = {{{"arch", "a"}}}, .hash = 42}, "code"sv);
  });
};

TEST_F(Append, AddsASegmentAndTouchesNothingBeforeIt) {
  const Reader earlier(path);
  append("more", noise(2 * kMiB));
  verify(path);
  EXPECT_TRUE(readFile(path).starts_with(before));
  EXPECT_TRUE(sameBytes(Reader(path).opaque("more").view(), noise(2 * kMiB)));
  EXPECT_EQ(Reader::checkFileForValidExecutable(path), Hash(42));
  EXPECT_EQ(text(earlier.executable().load()), "code");
}

TEST_F(Append, SegmentIsBoundToTheFileThatItWasAppendedTo) {
  append("more", "x");
  const std::string added = readFile(path).substr(before.size());
  EXPECT_ERROR(Reader{memory(added)}, Corrupt, "appended to something other");
  EXPECT_ERROR(verify(memory(fileOf([](Writer&) {}) + added)), Corrupt, "appended to something");
}

TEST_F(Append, NewVariantSharesTheProgramsHash) {
  appendExecutables({"b", "c"});
  verify(path);
  EXPECT_EQ(Reader::checkFileForValidExecutable(path), Hash(42));

  fs::resize_file(path, fs::file_size(path) - 100);
  EXPECT_EQ(recover(path, path).sectionsKept, 3U);
  EXPECT_EQ(Reader::checkFileForValidExecutable(path), Hash(42));
}

TEST_F(Append, ReplacedCodeNeverKeepsTheOldHash) {
  for (const std::vector<std::string>& archs :
       {std::vector<std::string>{"a"}, {"b", "a"}, {"a", "b"}}) {
    writeFile(path, before);
    appendExecutables(archs);
    EXPECT_FALSE(Reader::checkFileForValidExecutable(path));
    EXPECT_NE(Reader(path, {.onConflict = OnConflict::Last}).readExecutableHash(), Hash(42));
  }
}

TEST_F(Append, RollsBackWhileTheFileIsMapped) {
  append("mapped", "some bytes");
  const auto whole = readFile(path);
  const View view = Reader(path).opaque("mapped").view();
  Writer::append(path).addOpaque({.name = "x"}, noise(2 * kMiB));
  EXPECT_TRUE(sameBytes(readFile(path), whole));
  EXPECT_TRUE(sameBytes(view, "some bytes"sv));
}

TEST_F(Append, RollsBackWithoutClose) {
  Writer::append(path).addOpaque({.name = "x"}, noise(2 * kMiB));
  EXPECT_TRUE(sameBytes(readFile(path), before));
}

#ifndef _WIN32
TEST_F(Append, RollsBackWhenTheDiskIsFull) {
  EXPECT_EQ(0, inChildProcess([&] {
              // Room for all but the last byte of the footer.
              const rlimit limit{2 * 4096 - 1, 2 * 4096 - 1};
              ASSERT_EQ(::setrlimit(RLIMIT_FSIZE, &limit), 0);
              EXPECT_ERROR(append("small", "x"), Io, "a.pop", "File too large");
              EXPECT_ERROR(append("large", noise(kMiB)), Io, "a.pop", "File too large");
            }));
  EXPECT_TRUE(sameBytes(readFile(path), before));
}

TEST_F(Append, KilledOneLosesNoEarlierSection) {
  append("second", "2");
  const int status = inChildProcess([&] {
    Writer writer = Writer::append(path);
    writer.addOpaque({.name = "whole"}, "3"sv);
    writer.beginOpaque({.name = "torn"}).write(noise(2 * kMiB));
    std::raise(SIGKILL);
  });
  ASSERT_EQ(WTERMSIG(status), SIGKILL);
  const std::string torn = readFile(path);

  EXPECT_ERROR(Reader{path}, Truncated, "poppack recover");
  EXPECT_ERROR(append("fourth", "4"), Truncated, "a.pop", "poppack recover");
  EXPECT_TRUE(sameBytes(readFile(path), torn));
  const CapturedLog log;
  EXPECT_THAT(namesOf(Reader(path, {.allowTornTail = true}).sections()),
              ElementsAre("net", "second"));
  EXPECT_THAT(log.messages(), ElementsAre(HasSubstr("torn tail from byte 8192")));

  EXPECT_THAT(recover(path, dir / "saved").dropped, ElementsAre(HasSubstr("opaque \"torn\"")));
  EXPECT_THAT(namesOf(Reader(dir / "saved").sections()), ElementsAre("net", "second", "whole"));

  repack(Reader(path, {.allowTornTail = true}), path);
  append("fourth", "4");
  EXPECT_THAT(namesOf(Reader(path).sections()), ElementsAre("net", "second", "fourth"));
  EXPECT_EQ(Reader::checkFileForValidExecutable(path), Hash(42));
}
#endif

TEST_F(Append, DamageIsNotTakenForATornTail) {
  append("second", "2");
  append("third", "3");
  std::string file = readFile(path) + "torn";
  file[4096 + 50] ^= 1;
  EXPECT_ERROR(Reader(memory(file), {.allowTornTail = true}), Corrupt, "checksum");
}

#ifndef _WIN32
TEST_F(Append, ManyAtOnceAllLand) {
  std::vector<pid_t> children;
  for (int i = 0; i < 4; ++i) {
    children.push_back(::fork());
    if (children.back() != 0) continue;
    for (int j = 0; j < 3; ++j) append(std::to_string(10 * i + j), noise(kMiB));
    ::_exit(0);
  }
  for (const pid_t child : children) {
    int status = -1;
    ::waitpid(child, &status, 0);
    EXPECT_EQ(status, 0);
  }
  verify(path);
  EXPECT_EQ(Reader(path).sections(Kind::Opaque).size(), 12U);
}
#endif

TEST_F(Append, OthersWaitForItAndSayWhyIfTheyGiveUp) {
  Writer writer = Writer::append(path);
  writer.addOpaque({.name = "slow"}, noise(kMiB));
  EXPECT_ERROR(Writer::append(path, {.lockTimeout = {}}), Io, "another append");
  EXPECT_ERROR(Reader{path}, Truncated, "an append is in progress");

  auto opened = std::async(std::launch::async, [&] {
    // However long the append takes to reach the disk.
    while (fails([&] { Reader{path}; }, ErrorCode::Truncated, {"in progress"})) {
    }
    return Reader(path).sections().size();
  });
  std::this_thread::sleep_for(std::chrono::milliseconds(50));
  writer.close();
  EXPECT_EQ(opened.get(), 2U);
}

#ifndef _WIN32
TEST_F(Append, FileReplacedMeanwhileIsReported) {
  Writer writer = Writer::append(path);
  Writer(path).close();
  EXPECT_ERROR(writer.close(), Io, "replaced or removed");
}
#endif

TEST_F(Append, RefusesWhatIsNotAPoppackFile) {
  writeFile(path, "\177ELF and so on");
  EXPECT_ERROR(append("x", ""), NotPoppack, "ELF");
  EXPECT_EQ(readFile(path), "\177ELF and so on");
  EXPECT_ERROR(Writer::append(dir / "missing"), Io, "No such file");
}

}  // namespace
}  // namespace poppack::test
