#include "support/parallel.hpp"

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <vector>

#include "support/workers.hpp"

namespace poppack::detail {
namespace {

class Pipeline {
 public:
  Pipeline(std::size_t count, std::size_t window, const Task& produce)
      : count_(count), produce_(produce), slots_(window) {}

  void help(unsigned worker) {
    std::unique_lock lock(mutex_);
    while (!stopped_ && next_ < count_) {
      if (!produceNext(lock, worker)) roomMade_.wait(lock);
    }
  }

  // Produces too whenever the next result is not ready, so one thread is enough.
  void lead(const Consumer& consume, std::size_t longestRun) {
    std::unique_lock lock(mutex_);
    while (consumed_ < count_) {
      const std::size_t begin = consumed_;
      while (!slotOf(begin).ready) {
        if (!produceNext(lock, 0)) {
          waitPollingStop(produced_, lock, [&] { return slotOf(begin).ready; });
        }
      }
      if (slotOf(begin).failure) std::rethrow_exception(slotOf(begin).failure);
      const std::size_t limit = std::min(next_, begin + longestRun);
      std::size_t end = begin + 1;
      while (end < limit && slotOf(end).ready && !slotOf(end).failure) ++end;
      lock.unlock();
      throwIfStopped();
      consume(begin, end);
      lock.lock();
      for (; consumed_ < end; ++consumed_) {
        slotOf(consumed_).ready = false;
        roomMade_.notify_one();
      }
    }
  }

  void stop() {
    const std::lock_guard lock(mutex_);
    stopped_ = true;
    roomMade_.notify_all();
  }

 private:
  struct Slot {
    bool ready = false;
    std::exception_ptr failure;
  };

  Slot& slotOf(std::size_t index) { return slots_[index % slots_.size()]; }

  bool produceNext(std::unique_lock<std::mutex>& lock, unsigned worker) {
    if (next_ == count_ || next_ == consumed_ + slots_.size()) return false;
    const std::size_t index = next_++;
    Slot& slot = slotOf(index);
    lock.unlock();
    try {
      throwIfStopped();
      produce_(index, worker);
    } catch (...) {
      slot.failure = std::current_exception();
    }
    lock.lock();
    slot.ready = true;
    produced_.notify_one();
    return true;
  }

  const std::size_t count_;
  const Task& produce_;
  std::mutex mutex_;
  std::condition_variable produced_;
  std::condition_variable roomMade_;
  std::vector<Slot> slots_;
  std::size_t next_ = 0;
  std::size_t consumed_ = 0;
  bool stopped_ = false;
};

// A stop comes first, since it is the caller's own thread that has its cause.
void rethrowIfFailed(const std::exception_ptr& failure) {
  if (!failure) return;
  rethrowIfStopped();
  std::rethrow_exception(failure);
}

// Every index that a worker takes reaches `task`, even after a stop.
void runEach(std::size_t count, unsigned threads, const auto& task) {
  std::atomic<std::size_t> next = 0;
  std::mutex failureMutex;
  std::size_t failedIndex = count;
  std::exception_ptr failure;
  runWorkers(std::min<std::size_t>(threads, count), [&](unsigned worker) {
    for (std::size_t index = next++; index < count; index = next++) {
      try {
        task(index, worker);
      } catch (...) {
        next = count;
        const std::lock_guard lock(failureMutex);
        if (index < failedIndex) {
          failedIndex = index;
          failure = std::current_exception();
        }
      }
    }
  });
  rethrowIfFailed(failure);
}

}  // namespace

std::unique_lock<std::timed_mutex> lockHeedingStop(std::timed_mutex& mutex) {
  std::unique_lock lock(mutex, std::defer_lock);
  // GCC 12's ThreadSanitizer does not see a lock that is taken by the steady clock.
  using Clock = std::chrono::system_clock;
  while (!lock.try_lock_until(Clock::now() + kStopPollInterval)) throwIfStopped();
  return lock;
}

void parallelFor(std::size_t count, unsigned threads, const Task& task) {
  runEach(count, threads, [&](std::size_t index, unsigned worker) {
    throwIfStopped();
    task(index, worker);
  });
}

void parallelForInTurns(std::size_t count, unsigned threads, const Task& before, const Task& inTurn,
                        const Task& after) {
  std::mutex mutex;
  std::condition_variable changed;
  std::size_t turn = 0;
  std::size_t firstFailed = count;
  runEach(count, threads, [&](std::size_t index, unsigned worker) {
    try {
      throwIfStopped();
      before(index, worker);
      std::unique_lock lock(mutex);
      waitPollingStop(changed, lock, [&] { return turn == index || firstFailed < index; });
      if (turn != index) return;
      inTurn(index, worker);
      ++turn;
    } catch (...) {
      const std::lock_guard lock(mutex);
      firstFailed = std::min(firstFailed, index);
      changed.notify_all();
      throw;
    }
    changed.notify_all();
    after(index, worker);
  });
}

void orderedPipeline(std::size_t count, unsigned threads, std::size_t window, const Task& produce,
                     const Consumer& consume, std::size_t longestRun) {
  if (threads <= 1 || count <= 1) {
    for (std::size_t index = 0; index < count; ++index) {
      throwIfStopped();
      produce(index, 0);
      consume(index, index + 1);
    }
    return;
  }
  Pipeline pipeline(count, window, produce);
  std::exception_ptr failure;
  runWorkers(std::min<std::size_t>(threads, count), [&](unsigned worker) {
    if (worker != 0) return pipeline.help(worker);
    try {
      pipeline.lead(consume, longestRun);
    } catch (...) {
      failure = std::current_exception();
    }
    pipeline.stop();
  });
  rethrowIfFailed(failure);
}

}  // namespace poppack::detail
