#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <thread>

#include "support/call_context.hpp"

namespace poppack::detail {

/// While it lives, the calls that this thread makes report no progress.
class Unreported {
 public:
  Unreported() noexcept : silenced_(withoutListener()) {}

 private:
  static CallContext withoutListener() noexcept {
    CallContext context = callContext();
    context.onProgress = nullptr;
    return context;
  }

  ContextOverride silenced_;
};

/// Reports one call's progress to the thread's CallScope. The calls within it report none of their
/// own. Only advance() is for other threads too.
class Progress {
 public:
  /// `total` is 0 if it is unknown. `done` is for work that has begun before.
  explicit Progress(std::uint64_t total = 0, std::uint64_t done = 0) : total_(total), done_(done) {}

  [[nodiscard]] bool isWanted() const noexcept { return listener_ != nullptr; }

  /// What another thread adds is reported with the calling thread's next report.
  void advance(std::uint64_t bytes) {
    if (!isWanted() || bytes == 0) return;
    done_ += bytes;
    if (std::this_thread::get_id() == caller_) report();
  }
  /// For the end of the work, and for bytes that are stored later.
  void advanceTo(std::uint64_t done) {
    done_ = std::max(done_.load(), done);
    report();
  }
  /// Makes the total what is done so far, and so many bytes more.
  void setRemaining(std::uint64_t bytes) noexcept { total_ = done_ + bytes; }

  /// Call this after a parallel loop, for what the other threads added last.
  void report() {
    const std::uint64_t done = total_ == 0 ? done_.load() : std::min(done_.load(), total_);
    if (isWanted() && std::exchange(reported_, done) != done) (*listener_)(done, total_);
  }

 private:
  std::uint64_t total_;
  std::atomic<std::uint64_t> done_;
  std::uint64_t reported_ = done_;
  std::thread::id caller_ = std::this_thread::get_id();
  decltype(CallContext::onProgress) listener_ = callContext().onProgress;
  Unreported inner_;
};

}  // namespace poppack::detail
