#include <pthread.h>

#include <array>
#include <cerrno>
#include <csignal>

#include "os/process/signals.hpp"
#include "os/unix/extensions.hpp"

namespace poppack::os {
namespace {

constexpr std::array kWriteSignals{SIGPIPE, SIGXFSZ};

sigset_t writeSignalsIn(unsigned bits) noexcept {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : kWriteSignals) {
    if ((bits >> signal & 1) != 0) sigaddset(&signals, signal);
  }
  return signals;
}

}  // namespace

WriteSignalGuard::WriteSignalGuard() noexcept {
  const sigset_t all = writeSignalsIn(~0U);
  sigset_t before;
  pthread_sigmask(SIG_BLOCK, &all, &before);
  // What the program itself had blocked is for it to collect.
  for (const int signal : kWriteSignals) {
    if (sigismember(&before, signal) != 1) guarded_ |= 1U << signal;
  }
}

WriteSignalGuard::~WriteSignalGuard() {
  const int saved = errno;
  const sigset_t guarded = writeSignalsIn(guarded_);
  discardPending(guarded);
  pthread_sigmask(SIG_UNBLOCK, &guarded, nullptr);
  errno = saved;
}

void raiseBrokenPipe() noexcept { std::raise(SIGPIPE); }

}  // namespace poppack::os
