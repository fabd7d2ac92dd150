#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <functional>

#include "base/call_context.hpp"

namespace poppack::detail {

/// Reports one call's progress to the thread's CallScope. Calls within it then report nothing of
/// their own. For the calling thread alone.
class CallProgress {
 public:
  using OnBytes = std::function<void(std::uint64_t bytes)>;

  /// `total` is 0 if it is unknown. `alsoTo` is the onProgress of the call's options, if any.
  explicit CallProgress(std::uint64_t total, OnBytes alsoTo = {})
      : total_(total), alsoTo_(std::move(alsoTo)), claimed_(withoutProgress()) {}

  void report(std::uint64_t done, std::uint64_t total) {
    total_ = total;
    done_ = total == 0 ? done : std::min(done, total);
    if (listener_ != nullptr) (*listener_)(done_, total_);
  }
  void advance(std::uint64_t bytes) {
    if (alsoTo_) alsoTo_(bytes);
    report(done_ + bytes, total_);
  }
  /// For work that has begun before.
  void startAt(std::uint64_t done) noexcept { done_ = done; }
  /// For a call whose last bytes are stored later.
  void finishAt(std::uint64_t done) {
    if (done_ < done) report(done, total_);
  }
  /// advance(), to give to others.
  const OnBytes& callback() const noexcept { return callback_; }

 private:
  static CallContext withoutProgress() noexcept {
    CallContext context = callContext();
    context.onProgress = nullptr;
    return context;
  }

  std::uint64_t done_ = 0;
  std::uint64_t total_;
  OnBytes alsoTo_;
  OnBytes callback_ = [this](std::uint64_t bytes) { advance(bytes); };
  decltype(CallContext::onProgress) listener_ = callContext().onProgress;
  ContextOverride claimed_;
};

/// Counts bytes on any worker of a parallel loop, and reports them on the caller's thread.
class Progress {
 public:
  /// `callback` may be empty, and must outlive this.
  explicit Progress(const std::function<void(std::uint64_t)>& callback) : callback_(callback) {}

  void add(std::uint64_t bytes, unsigned worker) {
    unreported_ += bytes;
    if (worker == 0) report();
  }
  /// Call this after the loop, for what the other workers added last.
  void report() {
    const std::uint64_t bytes = unreported_.exchange(0);
    if (callback_ && bytes != 0) callback_(bytes);
  }

 private:
  const std::function<void(std::uint64_t)>& callback_;
  std::atomic<std::uint64_t> unreported_ = 0;
};

}  // namespace poppack::detail
