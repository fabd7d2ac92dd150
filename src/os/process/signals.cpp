#include "os/process/signals.hpp"

#include <pthread.h>

#include <array>
#include <cerrno>
#include <ctime>

namespace poppack::os {

WriteSignalGuard::WriteSignalGuard() noexcept {
  constexpr std::array kSignals{SIGPIPE, SIGXFSZ};
  sigemptyset(&guarded_);
  for (const int signal : kSignals) sigaddset(&guarded_, signal);
  pthread_sigmask(SIG_BLOCK, &guarded_, &before_);
  // What the program itself had blocked is for it to collect.
  for (const int signal : kSignals) {
    if (sigismember(&before_, signal) == 1) sigdelset(&guarded_, signal);
  }
}

WriteSignalGuard::~WriteSignalGuard() {
  const int saved = errno;
  const timespec noWait{};
  while (sigtimedwait(&guarded_, nullptr, &noWait) > 0) {
  }
  pthread_sigmask(SIG_SETMASK, &before_, nullptr);
  errno = saved;
}

void raiseBrokenPipe() noexcept { std::raise(SIGPIPE); }

}  // namespace poppack::os
