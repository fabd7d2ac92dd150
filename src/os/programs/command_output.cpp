#include "os/programs/command_output.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "os/files/file.hpp"
#include "os/files/readiness.hpp"
#include "os/process/retry.hpp"
#include "support/bytes.hpp"
#include "support/call_context.hpp"
#include "support/fail.hpp"

namespace poppack::os {
namespace {

// A shell that is killed if it is still running when this goes.
class SpawnedShell {
 public:
  SpawnedShell(std::string command, const File& input, const File& output) {
    posix_spawn_file_actions_t files;
    ::posix_spawn_file_actions_init(&files);
    // The input first: its pipe was made first, and so may be what has the number of the output.
    int problem = ::posix_spawn_file_actions_adddup2(&files, input.descriptor(), kStandardInput);
    if (problem == 0)
      problem = ::posix_spawn_file_actions_adddup2(&files, output.descriptor(), kStandardOutput);
    std::string shell = "/bin/sh";
    std::string flag = "-c";
    const std::array<char*, 4> words{shell.data(), flag.data(), command.data(), nullptr};
    if (problem == 0)
      problem = ::posix_spawn(&process_, words[0], &files, nullptr, words.data(), environ);
    ::posix_spawn_file_actions_destroy(&files);
    if (problem != 0) detail::failSystem("start it", problem);
  }
  SpawnedShell(const SpawnedShell&) = delete;
  SpawnedShell& operator=(const SpawnedShell&) = delete;
  ~SpawnedShell() {
    if (hasEnded()) return;
    ::kill(process_, SIGKILL);
    uninterrupted([&] { return ::waitpid(process_, nullptr, 0); });
  }

  // In a program that ignores SIGCHLD the status is lost, and counts as 0.
  bool hasEnded() noexcept {
    return hasEnded_ = hasEnded_ || ::waitpid(process_, &status_, WNOHANG) != 0;
  }
  int status() const noexcept {
    return WIFEXITED(status_) ? WEXITSTATUS(status_) : 128 + WTERMSIG(status_);
  }

 private:
  pid_t process_ = 0;
  int status_ = 0;
  bool hasEnded_ = false;
};

// The end to read, and the end to write.
std::pair<File, File> makePipe() {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) detail::failSystem("make a pipe");
  return {File(ends[0]), File(ends[1])};
}

File pipeHolding(Bytes bytes) {
  std::pair<File, File> ends = makePipe();
  ends.second.write(bytes);
  return std::move(ends.first);
}

}  // namespace

std::string outputOf(const std::string& command, std::chrono::seconds timeout, Bytes input) {
  using namespace std::chrono_literals;
  const auto deadline = std::chrono::steady_clock::now() + timeout;
  const File given = pipeHolding(input);
  // The other end stays open here, so the command's end is told by its status: a helper that it
  // leaves running may hold the pipe for good.
  const auto [reading, writing] = makePipe();
  SpawnedShell shell(command, given, writing);
  std::string output;
  std::array<char, 4096> piece{};
  for (bool hasEnded = false;; hasEnded = shell.hasEnded()) {
    if (waitUntilReady(reading.descriptor(), Direction::Read, hasEnded ? 0ms : 5ms)) {
      output.append(piece.data(), reading.readSome(piece));
    } else if (hasEnded) {
      break;
    }
    detail::throwIfStopped();
    if (output.size() > detail::kMiB) detail::fail(ErrorCode::Io, "it printed over 1 MiB");
    if (std::chrono::steady_clock::now() > deadline) {
      detail::fail(ErrorCode::Io, "it did not end within {} s", timeout.count());
    }
  }
  if (shell.status() != 0)
    detail::fail(ErrorCode::Io, "it failed with the status {}", shell.status());
  return output;
}

}  // namespace poppack::os
