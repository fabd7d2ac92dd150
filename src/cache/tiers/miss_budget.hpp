#pragma once

#include <algorithm>
#include <chrono>
#include <utility>

namespace poppack::cache::detail {

/// Adds up the time that slow misses waste: each may take a tenth of `timeout`, and together they
/// may overrun by all of it. Not thread-safe.
class MissBudget {
 public:
  using Clock = std::chrono::steady_clock;

  explicit MissBudget(Clock::duration timeout) : timeout_(timeout) {}

  /// A hit saves a compile, which is worth the waits before it.
  void addHit() { wasted_ = {}; }

  /// False if that spends the budget, which then starts anew. Call in the order of `end`.
  bool addMiss(Clock::time_point start, Clock::time_point end) {
    // Threads that waited together waited once. A quick miss makes up for a slow one.
    const Clock::time_point due = std::max(start + timeout_ / 10, std::exchange(lastEnd_, end));
    wasted_ = std::max(wasted_ + (end - due), Clock::duration());
    if (wasted_ <= timeout_) return true;
    wasted_ = {};
    return false;
  }

 private:
  Clock::duration timeout_;
  Clock::duration wasted_{};
  Clock::time_point lastEnd_;
};

}  // namespace poppack::cache::detail
