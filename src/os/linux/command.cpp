#include "os/programs/command.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "support/fail.hpp"

namespace poppack::os {

int execute(std::vector<std::string> command) {
  std::vector<char*> arguments;
  arguments.reserve(command.size() + 1);
  for (std::string& word : command) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  ::execvp(arguments.front(), arguments.data());
  return errno;
}

int runInChildProcess(const std::function<int()>& child) {
  sigset_t watched;
  sigset_t before;
  sigemptyset(&watched);
  for (const int signal : {SIGCHLD, SIGTERM, SIGHUP, SIGINT, SIGQUIT, SIGUSR1, SIGUSR2}) {
    sigaddset(&watched, signal);
  }
  std::signal(SIGCHLD, SIG_DFL);
  ::sigprocmask(SIG_BLOCK, &watched, &before);
  const pid_t process = ::fork();
  if (process < 0) detail::failSystem("start a process");
  if (process == 0) {
    ::sigprocmask(SIG_SETMASK, &before, nullptr);
    ::_exit(child());
  }
  int status = 0;
  while (::waitpid(process, &status, WNOHANG) == 0) {
    siginfo_t info{};
    const int signal = ::sigwaitinfo(&watched, &info);
    // The terminal's signals reach both processes anyway.
    if (signal > 0 && signal != SIGCHLD && info.si_code != SI_KERNEL) ::kill(process, signal);
  }
  ::sigprocmask(SIG_SETMASK, &before, nullptr);
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

}  // namespace poppack::os
