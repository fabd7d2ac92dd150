#include "cache/key_lock.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>

namespace poppack::cache::detail {
namespace {

using namespace std::chrono_literals;

// Whoever follows a dead owner has this long to write its own name into the lock.
constexpr auto kTimeToTakeOver = 1s;

// Written into a lock, so that a compile which asks for its own key does not wait for itself. That
// happens when one cache is stacked on another, even in separate copies of this library.
struct Owner {
  std::array<char, 64> host{};
  std::uint64_t pidNamespace = 0;
  std::int64_t thread = 0;

  static Owner self() {
    Owner owner;
    ::gethostname(owner.host.data(), owner.host.size());
    if (struct stat space{}; ::stat("/proc/self/ns/pid", &space) == 0) {
      owner.pidNamespace = space.st_ino;
    }
    owner.thread = ::gettid();
    return owner;
  }

  // Only one on this machine, and among the same process numbers, can be asked after.
  bool isGoneAsSeenBy(const Owner& self) const {
    return host == self.host && pidNamespace == self.pidNamespace && pidNamespace != 0 &&
           thread > 0 && ::kill(static_cast<pid_t>(thread), 0) != 0 && errno == ESRCH;
  }

  friend bool operator==(const Owner&, const Owner&) = default;
};

// Trouble with the directory shows again, and is reported, when the entry is stored.
template <typename Work>
auto ignoringErrors(const Work& work) -> decltype(work()) {
  try {
    return work();
  } catch (const Error&) {
    return decltype(work())();
  }
}

}  // namespace

KeyLock::~KeyLock() {
  if (file_ && process_ == ::getpid() && file_->isInPlace()) ::unlink(path_.c_str());
}

Locking KeyLock::acquire(const fs::path& path, std::chrono::milliseconds timeout,
                         const std::function<void()>& onWait) {
  using Clock = std::chrono::steady_clock;
  const auto deadline =
      Clock::now() + std::clamp<std::chrono::milliseconds>(timeout, 0ms, 24h * 365);
  const Owner self = Owner::self();
  while (true) {
    std::optional<OpenFile> file =
        ignoringErrors([&] { return OpenFile::open(path, O_RDWR | O_CREAT | O_NOFOLLOW); });
    if (!file) return Locking::Unsupported;
    Owner owner;
    auto ownerLastSeen = Clock::now();
    const Locking result = file->lock(deadline, [&] {
      if (onWait) onWait();
      ignoringErrors([&] { file->read(std::span(&owner, 1)); });
      if (!owner.isGoneAsSeenBy(self)) ownerLastSeen = Clock::now();
      return owner != self && Clock::now() - ownerLastSeen < kTimeToTakeOver;
    });
    // A child that the dead owner forked keeps its lock, for as long as that child lives.
    const bool orphaned = result == Locking::Declined && owner != self;
    if ((orphaned || result == Locking::Unsupported) && file->isInPlace()) {
      if (::unlink(path.c_str()) != 0 && errno != ENOENT) return Locking::Unsupported;
    }
    if (result != Locking::Held && !orphaned) return result;
    // The last owner removes the file before it lets go, so this may be a lock on nothing.
    if (orphaned || !file->isInPlace()) {
      if (Clock::now() >= deadline) return Locking::TimedOut;
      continue;
    }
    ignoringErrors([&] { file->overwrite(std::span(&self, 1)); });
    path_ = path;
    process_ = ::getpid();
    file_.emplace(std::move(*file));
    return Locking::Held;
  }
}

}  // namespace poppack::cache::detail
