#include "cache/local/key_lock.hpp"

#include <algorithm>
#include <array>

#include "cache/common/warnings.hpp"
#include "os/files/paths.hpp"
#include "os/process/process.hpp"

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
    os::copyHostName(owner.host);
    owner.pidNamespace = os::processIdNamespace();
    owner.thread = os::threadId();
    return owner;
  }

  // Only one on this machine, and among the same process numbers, can be asked after.
  bool isGoneAsSeenBy(const Owner& self) const {
    return host == self.host && pidNamespace == self.pidNamespace && pidNamespace != 0 &&
           thread > 0 && !os::threadExists(static_cast<int>(thread));
  }

  friend bool operator==(const Owner&, const Owner&) = default;
};

struct LockRecord {
  Owner owner;
  std::int64_t expiry = 0;  // In milliseconds since 1970, or 0 for never.
};

std::int64_t millisecondsSince1970() {
  return std::chrono::system_clock::now().time_since_epoch() / 1ms;
}

}  // namespace

KeyLock::~KeyLock() {
  if (file_ && process_ == os::processId() && os::leadsTo(path_, file_->whenOpened.id))
    os::tryRemoveFile(path_);
}

os::LockResult KeyLock::acquire(const fs::path& path, unsigned mode,
                                std::chrono::milliseconds timeout, Duration duration) {
  using os::LockResult;
  using Clock = std::chrono::steady_clock;
  const auto withinAYear = [](std::chrono::milliseconds time) {
    return std::clamp<std::chrono::milliseconds>(time, 0ms, 24h * 365);
  };
  const auto deadline = Clock::now() + withinAYear(timeout);
  const Owner self = Owner::self();
  while (true) {
    // Trouble with the directory shows again, and is reported, when the entry is stored.
    std::optional<RegularFile> file;
    failureOf([&] { file = openToChange(path, os::kRead | os::kWrite, mode); });
    if (!file) return LockResult::Unsupported;
    LockRecord theirs;
    const Owner& owner = theirs.owner;
    auto ownerLastSeen = Clock::now();
    os::FileLock lock;
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now());
    const LockResult result = lock.acquire(file->file, os::LockKind::Exclusive, left, [&] {
      failureOf([&] { file->file.readUpTo(0, std::span(&theirs, 1)); });
      const bool hasExpired = theirs.expiry != 0 && theirs.expiry < millisecondsSince1970();
      if (!hasExpired && !owner.isGoneAsSeenBy(self)) ownerLastSeen = Clock::now();
      return owner != self && Clock::now() - ownerLastSeen < kTimeToTakeOver;
    });
    // A child that the dead owner forked keeps its lock, for as long as that child lives.
    // So does the owner of a claim that has expired.
    const bool orphaned = result == LockResult::Declined && owner != self;
    if ((orphaned || result == LockResult::Unsupported) && os::leadsTo(path, file->whenOpened.id)) {
      if (!os::tryRemoveFile(path) && errno != ENOENT) return LockResult::Unsupported;
    }
    if (result != LockResult::Held && !orphaned) return result;
    // The last owner removes the file before it lets go, so this may be a lock on nothing.
    if (orphaned || !os::leadsTo(path, file->whenOpened.id)) {
      if (Clock::now() >= deadline) return LockResult::TimedOut;
      continue;
    }
    LockRecord ours{self};
    if (duration) ours.expiry = millisecondsSince1970() + withinAYear(*duration).count();
    failureOf([&] { file->file.writeAt(0, std::span(&ours, 1)); });
    path_ = path;
    process_ = os::processId();
    file_ = std::move(file);
    lock_ = std::move(lock);
    return LockResult::Held;
  }
}

}  // namespace poppack::cache::detail
