#include <sched.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <ctime>

#include "os/linux/cpu_quota.hpp"
#include "os/process/environment.hpp"
#include "os/process/process.hpp"
#include "os/unix/extensions.hpp"

namespace poppack::os {
namespace {

// Read once, as it takes longer than a small load. A static's guard could be left held by a fork.
unsigned knownCpuQuota() noexcept {
  static std::atomic<unsigned> known = 0;
  try {
    if (known == 0) known = cpuQuota("/");
    return known;
  } catch (const std::bad_alloc&) {
    return 1;
  }
}

}  // namespace

// glibc has gettid() only from 2.30.
int threadId() noexcept { return static_cast<int>(::syscall(SYS_gettid)); }

bool threadExists(int id) noexcept { return ::kill(id, 0) == 0 || errno != ESRCH; }

std::uint64_t processIdNamespace() noexcept {
  struct stat space {};
  return ::stat("/proc/self/ns/pid", &space) == 0 ? space.st_ino : 0;
}

void copyHostName(std::span<char> out) noexcept { ::gethostname(out.data(), out.size()); }

std::filesystem::path ownExecutable() { return std::filesystem::canonical("/proc/self/exe"); }

unsigned usableCpus() noexcept {
  cpu_set_t cpus;
  // The call fails only where there are more CPUs than the set can hold.
  const int allowed =
      ::sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? CPU_COUNT(&cpus) : CPU_SETSIZE;
  return std::min(static_cast<unsigned>(allowed), knownCpuQuota());
}

bool isPrivileged() noexcept { return ::getauxval(AT_SECURE) != 0; }

char** environment() noexcept { return environ; }

void discardPending(const sigset_t& signals) noexcept {
  const timespec noWait{};
  while (::sigtimedwait(&signals, nullptr, &noWait) > 0) {
  }
}

}  // namespace poppack::os
