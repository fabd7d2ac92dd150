#include "os/readiness.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <climits>

#include "base/fail.hpp"
#include "os/retry.hpp"

namespace poppack::os {

bool waitUntilReady(int descriptor, Direction direction,
                    std::optional<std::chrono::milliseconds> timeout) noexcept {
  pollfd watched{descriptor, direction == Direction::Read ? short{POLLIN} : short{POLLOUT}, 0};
  const auto limit = timeout ? std::clamp<std::int64_t>(timeout->count(), 0, INT_MAX) : -1;
  return ::poll(&watched, 1, static_cast<int>(limit)) > 0;
}

std::size_t sendSome(int socket, Bytes bytes) {
  const ssize_t sent = uninterrupted(
      [&] { return ::send(socket, bytes.data(), bytes.size(), MSG_NOSIGNAL | MSG_DONTWAIT); });
  if (sent < 0 && errno != EAGAIN) detail::failSystem("send");
  return static_cast<std::size_t>(std::max<ssize_t>(sent, 0));
}

void closeOnExec(int descriptor) noexcept { ::fcntl(descriptor, F_SETFD, FD_CLOEXEC); }

bool isTerminal(int descriptor) noexcept { return ::isatty(descriptor) == 1; }

}  // namespace poppack::os
