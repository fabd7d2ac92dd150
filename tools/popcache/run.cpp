#include <fmt/format.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>

#include "common/text.hpp"
#include "popcache/layer.hpp"
#include "popcache/scratch.hpp"
#include "popcache/verbs.hpp"

namespace poppack::tools {
namespace {

// Fails with the statuses that a shell would give.
[[noreturn]] void become(std::vector<std::string> command) {
  std::vector<char*> arguments;
  arguments.reserve(command.size() + 1);
  for (std::string& word : command) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  ::execvp(arguments.front(), arguments.data());
  const int cause = errno;
  fmt::print(stderr, "popcache: cannot run {}: {}\n", quote(command.front()), std::strerror(cause));
  ::_exit(cause == ENOENT ? 127 : 126);
}

// A signal that is sent to this process alone is passed on. The terminal's reach both anyway.
int runAndWait(const std::vector<std::string>& command) {
  sigset_t watched;
  sigset_t before;
  sigemptyset(&watched);
  for (const int signal : {SIGCHLD, SIGTERM, SIGHUP, SIGINT, SIGQUIT, SIGUSR1, SIGUSR2}) {
    sigaddset(&watched, signal);
  }
  std::signal(SIGCHLD, SIG_DFL);
  ::sigprocmask(SIG_BLOCK, &watched, &before);
  const pid_t child = ::fork();
  if (child < 0) throw std::system_error(errno, std::generic_category(), "cannot start a process");
  if (child == 0) {
    ::sigprocmask(SIG_SETMASK, &before, nullptr);
    become(command);
  }
  int status = 0;
  while (::waitpid(child, &status, WNOHANG) == 0) {
    siginfo_t info{};
    const int signal = ::sigwaitinfo(&watched, &info);
    if (signal > 0 && signal != SIGCHLD && info.si_code != SI_KERNEL) ::kill(child, signal);
  }
  ::sigprocmask(SIG_SETMASK, &before, nullptr);
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

Exit judge(const cache::Cache& used, const std::filesystem::path& reportDirectory) {
  // The misses are in the report, and the entries that they were near to in the cache.
  const cache::Cache report(
      {.directory = reportDirectory, .searchPath = {used.options().directory}});
  const cache::Stats stats = cache::stats(report);
  const std::vector<cache::Miss> misses = cache::explainMisses(report);
  const std::uint64_t compiles =
      std::max<std::uint64_t>(stats.misses + stats.uncacheable + stats.incomplete, misses.size());
  if (compiles > 0) {
    fmt::print(stderr, "{}", describeMisses(misses));
    throw std::runtime_error(fmt::format("--require-hits: {} and {}", counted(compiles, "compile"),
                                         counted(stats.hits, "hit")));
  }
  if (stats.hits == 0) {
    throw std::runtime_error(
        "--require-hits: the command never used the cache, so whatever it compiled went unseen; "
        "try `popcache doctor`");
  }
  return Exit::Fine;
}

}  // namespace

Exit runCommand(const cache::Cache& cache, const std::vector<std::string>& command,
                bool requireHits) {
  if (const auto layer = ownLayer()) {
    useLayer(*layer);
    // pyopencl's own cache adds a random name to each source, so that no other can hit.
    ::setenv("PYOPENCL_NO_CACHE", "1", 0);
  }
  if (!requireHits) become(command);
  const ScratchDirectory report;
  ::setenv("POPPACK_CACHE_REPORT_DIR", report.path().c_str(), 1);
  const int status = runAndWait(command);
  return status != 0 ? static_cast<Exit>(status) : judge(cache, report.path());
}

}  // namespace poppack::tools
