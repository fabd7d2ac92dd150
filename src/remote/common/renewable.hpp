#pragma once

#include <algorithm>
#include <functional>
#include <optional>

#include "os/process/fork_safe.hpp"
#include "poppack/error.hpp"
#include "poppack/log.hpp"
#include "support/call_context.hpp"

namespace poppack::remote::detail {

/// A value that expires or may be refused, such as credentials or a signed URL. `T` has a member
/// `expires`. One thread fetches a new one while the others wait. Safe across a fork.
template <typename T>
class Renewable {
 public:
  using Value = std::shared_ptr<const T>;

  explicit Renewable(std::function<T(bool refused)> fetch) : fetch_(std::move(fetch)) {}

  Value get() {
    if (const Held held = held_.get(); isFresh(held)) return held.value;
    std::unique_lock lock(fetching_);
    const Held held = held_.get();
    if (isFresh(held)) return held.value;
    return poppack::detail::tolerating(
        [&] { return hold(std::make_shared<const T>(fetch_(false))); },
        [&](const Error& error) {
          if (!held.value || Time::now() >= held.value->expires) throw Error(error);
          hold(held.value);
          lock.unlock();  // The log callback may wait for a thread that needs these too.
          logWarning(std::string("going on with credentials that will soon expire: ") +
                     error.what());
          return held.value;
        });
  }

  /// What to use in place of `refused`. Of the threads that it was refused to, only one fetches.
  Value replace(const Value& refused) {
    const std::lock_guard lock(fetching_);
    const Held held = held_.get();
    return held.value != refused ? held.value : hold(std::make_shared<const T>(fetch_(true)));
  }

 private:
  using Time = std::chrono::system_clock;
  struct Held {
    Value value;
    Time::time_point renewAt;
  };

  static bool isFresh(const Held& held) { return held.value && Time::now() < held.renewAt; }

  // Renews five minutes early, or half-way through a short life.
  Value hold(Value value) {
    Time::time_point renewAt = Time::time_point::max();
    if (const auto expires = value->expires) {
      const Time::time_point now = Time::now();
      const Time::duration life = std::max(*expires, now) - now;
      renewAt = now + life - std::min<Time::duration>(life / 2, std::chrono::minutes(5));
    }
    held_.set({value, renewAt});
    return value;
  }

  std::function<T(bool)> fetch_;
  os::ForkSafeMutex fetching_;
  os::Replaceable<Held> held_;
};

}  // namespace poppack::remote::detail
