#include "os/process/fork_safe.hpp"

#include "os/process/process.hpp"
#include "support/parallel.hpp"

namespace poppack::os {

// That of a parent is never destroyed in the child, since it may be locked.
struct ForkSafeMutex::OfProcess {
  const int process = processId();
  std::timed_mutex mutex;
};

ForkSafeMutex::~ForkSafeMutex() {
  const OfProcess* own = current_.exchange(nullptr);
  if (own != nullptr && own->process == processId()) delete own;
}

void ForkSafeMutex::lock() {
  OfProcess* own = current_;
  if (own == nullptr || own->process != processId()) {
    auto made = std::make_unique<OfProcess>();
    if (current_.compare_exchange_strong(own, made.get())) own = made.release();
  }
  detail::lockHeedingStop(own->mutex).release();
}

void ForkSafeMutex::unlock() noexcept { current_.load()->mutex.unlock(); }

}  // namespace poppack::os
