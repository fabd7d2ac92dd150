#pragma once

#include <atomic>
#include <memory>
#include <mutex>

#include "support/call_context.hpp"

// A fork copies only the calling thread, so a plain mutex that another thread held at that moment
// stays locked in the child for good. State that outlives one call uses these instead.
namespace poppack::os {

/// A mutex of which each process has its own, so a forked child finds it unlocked. What it guards
/// must be whole at every instant, such as one pointer.
class POPPACK_SUPPORT ForkSafeMutex {
 public:
  ForkSafeMutex() = default;
  ForkSafeMutex(const ForkSafeMutex&) = delete;
  ForkSafeMutex& operator=(const ForkSafeMutex&) = delete;
  ~ForkSafeMutex();

  /// Throws if the caller asks to stop while it waits.
  void lock();
  void unlock() noexcept;

 private:
  struct OfProcess;
  std::atomic<OfProcess*> current_ = nullptr;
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
