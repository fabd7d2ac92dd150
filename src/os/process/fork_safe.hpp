#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <memory>
#include <mutex>
#include <thread>

#include "os/process/process.hpp"
#include "support/call_context.hpp"

// A fork copies only the calling thread, so a plain mutex that another thread held at that moment
// stays locked in the child for good. State that outlives one call uses these instead.
namespace poppack::os {

/// A mutex that a forked child takes over if it was held in the parent. What it guards must be
/// whole at every instant, such as one pointer.
class ForkSafeMutex {
 public:
  void lock() noexcept {
    const int self = processId();
    std::chrono::microseconds pause(10);
    for (int holder = 0; !holder_.compare_exchange_weak(holder, self);) {
      if (holder != self) continue;
      // The holder may be waiting for a server, on behalf of the same call.
      if (pause.count() == 1000) detail::pollStop();
      std::this_thread::sleep_for(pause);
      pause = std::min(2 * pause, std::chrono::microseconds(1000));
      holder = 0;
    }
  }

  void unlock() noexcept { holder_ = 0; }

 private:
  std::atomic<int> holder_ = 0;  // A process's id.
};

/// A value that is made when it is first needed. Safe to share among threads, and across a fork.
template <typename T>
class Lazy {
 public:
  Lazy() = default;
  Lazy(const Lazy&) = delete;
  Lazy& operator=(const Lazy&) = delete;
  ~Lazy() { delete value_.load(); }

  /// One thread calls `make` while the others wait. If it throws, the next caller tries again.
  const T& get(const auto& make) const {
    if (const T* made = value_) return *made;
    const std::lock_guard lock(mutex_);
    if (value_ == nullptr) value_ = new T(make());
    return *value_;
  }

 private:
  mutable ForkSafeMutex mutex_;
  mutable std::atomic<const T*> value_ = nullptr;
};

/// A value that any thread may copy or replace, also across a fork. It starts as T().
template <typename T>
class Replaceable {
 public:
  T get() const {
    const std::lock_guard lock(mutex_);
    return value_ ? *value_ : T();
  }

  void set(T value) {
    auto other = std::make_unique<const T>(std::move(value));
    const std::lock_guard lock(mutex_);
    value_.swap(other);
  }

 private:
  mutable ForkSafeMutex mutex_;
  std::unique_ptr<const T> value_;
};

}  // namespace poppack::os
