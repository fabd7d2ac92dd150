#pragma once

#include <condition_variable>
#include <cstddef>
#include <functional>
#include <mutex>

#include "support/call_context.hpp"

namespace poppack::detail {

/// Runs work(0) here, and work(1...) on up to `count - 1` other threads: the caller's executor's,
/// or else new ones. Those that are refused, or that start after work(0) has ended, are left out,
/// so work(0) must be able to do it all. `work` must not throw.
void runWorkers(std::size_t count, const std::function<void(unsigned worker)>& work);

/// Waits until `isDone()`. Meanwhile it asks whether to stop, as some callers answer only on their
/// own thread. It is for the threads that it waits for to act on the answer.
void waitPollingStop(std::condition_variable& changed, std::unique_lock<std::mutex>& lock,
                     const auto& isDone) {
  if (callContext().stop == nullptr) return changed.wait(lock, isDone);
  while (!changed.wait_for(lock, kStopPollInterval, isDone)) {
    lock.unlock();
    pollStop();
    lock.lock();
  }
}

}  // namespace poppack::detail
