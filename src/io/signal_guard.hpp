#pragma once

#include <pthread.h>

#include <array>
#include <csignal>
#include <ctime>

namespace poppack::detail {

/// While it lives, a closed pipe or a file size limit fails this thread's write with an errno
/// instead of killing the process. The program's own handlers are left alone.
class SignalGuard {
 public:
  SignalGuard() noexcept {
    sigemptyset(&guarded_);
    for (const int signal : kSignals) sigaddset(&guarded_, signal);
    pthread_sigmask(SIG_BLOCK, &guarded_, &before_);
    // What the program itself had blocked is for it to collect.
    for (const int signal : kSignals) {
      if (sigismember(&before_, signal) == 1) sigdelset(&guarded_, signal);
    }
  }

  SignalGuard(const SignalGuard&) = delete;
  SignalGuard& operator=(const SignalGuard&) = delete;

  ~SignalGuard() {
    const timespec noWait{};
    while (sigtimedwait(&guarded_, nullptr, &noWait) > 0) {
    }
    pthread_sigmask(SIG_SETMASK, &before_, nullptr);
  }

 private:
  static constexpr std::array<int, 2> kSignals{SIGPIPE, SIGXFSZ};
  sigset_t guarded_{};
  sigset_t before_{};
};

}  // namespace poppack::detail
