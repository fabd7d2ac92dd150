#include <sys/resource.h>
#include <unistd.h>

#include "os/process/process.hpp"

namespace poppack::os {

int processId() noexcept { return ::getpid(); }

std::vector<std::string> argumentsOf(int argc, char** argv) { return {argv, argv + argc}; }

void raiseOpenFileLimit() noexcept {
  rlimit limit{};
  if (::getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  const rlim_t before = limit.rlim_cur;
  // macOS states no hard limit, but refuses a soft one over that of its kernel.
  for (limit.rlim_cur = limit.rlim_max; limit.rlim_cur > before; limit.rlim_cur /= 2) {
    if (::setrlimit(RLIMIT_NOFILE, &limit) == 0) return;
  }
}

}  // namespace poppack::os
