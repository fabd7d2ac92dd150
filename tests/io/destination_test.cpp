#ifndef _WIN32
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>
#endif

#include <array>
#include <csignal>
#include <fstream>
#include <future>

#include "support/support.hpp"

namespace poppack::test {
namespace {

void save(const Output& output, std::string_view payload, const WriterOptions& options = {}) {
  Writer writer(output, options);
  writer.addOpaque({.name = "blob"}, payload);
  writer.close();
}

std::string blobOf(const Input& input) { return text(Reader(input).opaque("blob").load()); }

#ifndef _WIN32
unsigned modeOf(const fs::path& path) {
  return static_cast<unsigned>(fs::status(path).permissions());
}
#endif

class Destination : public testing::Test {
 protected:
  TempDir dir;
  fs::path path = dir / "model.pop";
};

TEST_F(Destination, AppearsOnlyAtClose) {
  Writer writer(path, {.sync = true});
  writer.addOpaque({.name = "blob"}, noise(2 * kMiB));
  EXPECT_FALSE(fs::exists(path));
  writer.close();
  EXPECT_THAT(dir.list(), ElementsAre("model.pop"));
}

TEST_F(Destination, KeepsWhatItHadWithoutClose) {
  save(path, "old");
  Writer(path).addOpaque({.name = "blob"}, noise(2 * kMiB));
  EXPECT_EQ(blobOf(path), "old");
  EXPECT_THAT(dir.list(), ElementsAre("model.pop"));
}

#ifndef _WIN32
TEST_F(Destination, KeepsWhatItHadWhenTheWriterIsKilled) {
  save(path, "old");
  const int status = inChildProcess([&] {
    Writer writer(path);
    writer.addOpaque({.name = "blob"}, noise(2 * kMiB));
    std::raise(SIGKILL);
  });
  EXPECT_EQ(WTERMSIG(status), SIGKILL);
  EXPECT_EQ(blobOf(path), "old");
}

TEST_F(Destination, ReplacingItLeavesOpenReadersAndViewsIntact) {
  const std::string old = noise(2 * kMiB);
  save(path, old);
  const Section section = Reader(path).opaque("blob");
  const View view = section.view();
  save(path, "new");
  EXPECT_TRUE(sameBytes(view, old));
  EXPECT_TRUE(sameBytes(section.load(), old));
  EXPECT_EQ(blobOf(path), "new");
}

TEST_F(Destination, NewFileRespectsTheUmaskAndReplacedFileKeepsItsMode) {
  const mode_t before = ::umask(027);
  save(path, "one");
  EXPECT_EQ(modeOf(path), 0640U);
  fs::permissions(path, fs::perms(0765));
  save(path, "two");
  EXPECT_EQ(modeOf(path), 0765U);
  ::umask(before);
}

TEST_F(Destination, WriteProtectedFileIsNotReplaced) {
  save(path, "old");
  fs::permissions(path, fs::perms(0444));
  fs::permissions(dir.path(), fs::perms(0777));
  EXPECT_EQ(0, inChildProcess([&] {
              // Protection means nothing to root.
              ASSERT_TRUE(::geteuid() != 0 || ::seteuid(65534) == 0);
              EXPECT_ERROR(save(path, "new"), Io, "model.pop", "Permission denied");
            }));
  EXPECT_EQ(blobOf(path), "old");
}

TEST_F(Destination, SymbolicLinkIsFollowedEvenIfItDangles) {
  fs::create_directory(dir / "links");
  fs::create_symlink("../model.pop", dir / "links/latest");
  for (const std::string_view payload : {"created", "replaced"}) {
    save(dir / "links/latest", payload);
    EXPECT_TRUE(fs::is_symlink(dir / "links/latest"));
    EXPECT_EQ(blobOf(path), payload);
  }
}
#endif

TEST_F(Destination, MayHaveTheLongestPossibleName) {
  save(dir / std::string(255, 'n'), "long");
  EXPECT_EQ(blobOf(dir / std::string(255, 'n')), "long");
}

TEST_F(Destination, StaysPutWhenTheWorkingDirectoryChanges) {
  const fs::path before = fs::current_path();
  fs::current_path(dir.path());
  Writer writer("model.pop");
  fs::current_path(before);
  writer.close();
  EXPECT_THAT(dir.list(), ElementsAre("model.pop"));
}

TEST_F(Destination, ImpossibleOneIsRefusedAtOnce) {
  EXPECT_ERROR(Writer{dir / "missing/model.pop"}, Io, "missing/model.pop", "No such file");
  EXPECT_ERROR(Writer{dir.path()}, Io, "Is a directory");
  if (!kOnWindows) {
    makeLink("loop", dir / "loop");
    EXPECT_ERROR(Writer{dir / "loop"}, Io, "symbolic links");
  }
  EXPECT_ERROR(Writer{""}, Io, "No such file");
  EXPECT_ERROR(Writer{dir / "a\0b"sv}, InvalidArgument, "zero byte");
  std::ofstream unopened(dir / "missing/model.pop");
  EXPECT_ERROR(Writer{unopened}, Io, "never opened");
}

#ifndef _WIN32
TEST_F(Destination, StandardOutputIsWrittenWhereItPoints) {
  writeFile(path, "before");
  EXPECT_EQ(0, inChildProcess([&] {
              ::dup2(::open(path.c_str(), O_WRONLY | O_APPEND), STDOUT_FILENO);
              save("/dev/stdout", "payload");
            }));
  const std::string written = readFile(path);
  EXPECT_EQ(written.substr(0, 6), "before");
  EXPECT_EQ(blobOf(memory(written.substr(6))), "payload");
}

TEST_F(Destination, FifoGetsTheSameBytesAsAFile) {
  const std::string payload = noise(3 * kMiB);
  ASSERT_EQ(::mkfifo((dir / "fifo").c_str(), 0600), 0);
  auto received = std::async(std::launch::async, [&] { return readFile(dir / "fifo"); });
  save(dir / "fifo", payload);
  save(path, payload);
  EXPECT_TRUE(sameBytes(received.get(), readFile(path)));
  EXPECT_TRUE(fs::is_fifo(dir / "fifo"));
}

TEST_F(Destination, ClosedPipeIsAnErrorAndNotASignal) {
  std::array<int, 2> ends{};
  ASSERT_EQ(::pipe(ends.data()), 0);
  ::close(ends[0]);
  EXPECT_ERROR(save("/dev/fd/" + std::to_string(ends[1]), "lost"), Io, "Broken pipe");
  ::close(ends[1]);
}

TEST_F(Destination, FullDeviceIsReported) {
  EXPECT_ERROR(save("/dev/full", "small"), Io, "/dev/full", "No space left");
  EXPECT_ERROR(save("/dev/full", noise(kMiB)), Io, "/dev/full", "opaque \"blob\"", "No space left");
  std::ofstream stream("/dev/full");
  EXPECT_ERROR(save(stream, "small"), Io, "No space left");
}

TEST_F(Destination, RunningOutOfRoomLeavesTheOldFileAndNoDebris) {
  save(path, "old");
  EXPECT_EQ(0, inChildProcess([&] {
              const rlimit limit{kMiB, kMiB};
              ASSERT_EQ(::setrlimit(RLIMIT_FSIZE, &limit), 0);
              EXPECT_ERROR(save(path, noise(2 * kMiB)), Io, "model.pop", "File too large");
            }));
  EXPECT_EQ(blobOf(path), "old");
  EXPECT_THAT(dir.list(), ElementsAre("model.pop"));
}
#endif

}  // namespace
}  // namespace poppack::test
