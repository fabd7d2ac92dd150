#include <unistd.h>
#ifdef __APPLE__
#include <crt_externs.h>
#else
extern "C" char** environ;  // NOLINT(readability-redundant-declaration)
#endif

#include <csignal>
#include <thread>

#include "os/process/environment.hpp"
#include "os/process/process.hpp"
#include "os/unix/extensions.hpp"

namespace poppack::os {

unsigned usableCpus() noexcept { return std::thread::hardware_concurrency(); }

#ifdef __APPLE__
bool isPrivileged() noexcept { return ::issetugid() != 0; }
char** environment() noexcept { return *::_NSGetEnviron(); }
#else
bool isPrivileged() noexcept { return ::getuid() != ::geteuid() || ::getgid() != ::getegid(); }
char** environment() noexcept { return environ; }
#endif

// macOS has no sigtimedwait().
void discardPending(const sigset_t& signals) noexcept {
  sigset_t pending;
  if (::sigpending(&pending) != 0) return;
  for (int signal : {SIGPIPE, SIGXFSZ}) {
    if (sigismember(&signals, signal) == 1 && sigismember(&pending, signal) == 1)
      ::sigwait(&signals, &signal);
  }
}

}  // namespace poppack::os
