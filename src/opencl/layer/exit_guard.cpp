#include "opencl/layer/exit_guard.hpp"

#include <atomic>
#include <chrono>
#include <cstdlib>
#include <thread>

#include "os/process/process.hpp"

namespace poppack::opencl::layer {
namespace {

using namespace std::chrono_literals;

// A driver that hangs must not keep the process from ending.
constexpr auto kLongestWaitAtExit = 30s;

std::atomic<bool> processIsExiting = false;
std::atomic<int> workers = 0;
std::atomic<int> processOfWorkers = 0;
thread_local bool threadIsEnding = false;
thread_local bool threadIsWorking = false;

// exit() ends the calling thread's objects before any static one, so that is the earliest sign.
struct ThreadEnd {
  ~ThreadEnd() {
    threadIsEnding = true;
    if (os::threadId() == os::processId()) prepareForExit();
  }
};

}  // namespace

void watchForExit() {
  if (threadIsEnding || processIsExiting) return;
  thread_local const ThreadEnd kThreadEnd;
  // For an exit() on any other thread.
  std::atexit(prepareForExit);
}

void unlessExiting(const std::function<void()>& work) {
  processOfWorkers = os::processId();
  ++workers;
  threadIsWorking = true;
  if (!threadIsEnding && !processIsExiting) work();
  threadIsWorking = false;
  --workers;
}

void prepareForExit() {
  // The compiler itself may call exit(), and a forked child has none of the other threads.
  if (processIsExiting.exchange(true) || threadIsWorking || processOfWorkers != os::processId())
    return;
  const auto deadline = std::chrono::steady_clock::now() + kLongestWaitAtExit;
  while (workers > 0 && std::chrono::steady_clock::now() < deadline) {
    std::this_thread::sleep_for(1ms);
  }
}

}  // namespace poppack::opencl::layer
