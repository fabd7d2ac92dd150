#include "os/files/readiness.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <cstdint>

namespace poppack::os {

bool waitUntilReady(int descriptor, Direction direction,
                    std::optional<std::chrono::milliseconds> timeout) noexcept {
  pollfd watched{descriptor, direction == Direction::Read ? short{POLLIN} : short{POLLOUT}, 0};
  const auto limit = timeout ? std::clamp<std::int64_t>(timeout->count(), 0, INT_MAX) : -1;
  return ::poll(&watched, 1, static_cast<int>(limit)) > 0;
}

void closeOnExec(int descriptor) noexcept { ::fcntl(descriptor, F_SETFD, FD_CLOEXEC); }

void makeBinary(const std::ios& /*stream*/) noexcept {}

bool isTerminal(int descriptor) noexcept { return ::isatty(descriptor) == 1; }

unsigned terminalWidth(int descriptor) noexcept {
  winsize size{};
  return ::ioctl(descriptor, TIOCGWINSZ, &size) == 0 ? size.ws_col : 0;
}

}  // namespace poppack::os
