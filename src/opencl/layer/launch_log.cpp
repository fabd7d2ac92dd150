#include "opencl/layer/launch_log.hpp"

#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <map>

#include "opencl/layer/layer.hpp"
#include "opencl/shared/capture.hpp"

namespace poppack::opencl::layer {
namespace {

// Where the program leaves the work size to the driver, every new global size looks new, but seldom
// is. After this many captures in a row that gain nothing, the rest are not worth their time.
constexpr int kMostFruitlessCaptures = 3;
constexpr std::size_t kMostLaunches = 4096;

struct StartedLaunches {
  std::mutex mutex;
  std::map<std::shared_ptr<LaunchLog>, Launches> byLog;
  pid_t process = 0;
};

std::atomic<bool> anyStarted = false;

StartedLaunches& started() {
  static auto& launches = *new StartedLaunches();
  return launches;
}

struct Watched {
  std::shared_ptr<LaunchLog> log;
  std::string launch;
};

// On a thread of the driver, which has compiled the kernel by now.
void CL_CALLBACK onRunning(cl_event /*event*/, cl_int status, void* data) {
  const std::unique_ptr<Watched> watched(static_cast<Watched*>(data));
  if (status < 0) return;
  const std::lock_guard lock(started().mutex);
  started().byLog[watched->log].insert(watched->launch);
  started().process = ::getpid();
  anyStarted = true;
}

// Programs wait and release in their static destructors, when the compiler's own statics may be
// gone. exit() ends the calling thread's objects before any static one, so that is the earliest
// sign. The handler serves where that thread has launched nothing.
std::atomic<bool> processIsExiting = false;
thread_local bool threadIsEnding = false;

void watchForExit() {
  struct ThreadEnd {
    ~ThreadEnd() { threadIsEnding = true; }
  };
  thread_local const ThreadEnd kThreadEnd;
  std::atexit([] { processIsExiting = true; });
}

}  // namespace

LaunchLog::LaunchLog(Variant variant, bool wasHit)
    : variant_(std::move(variant)), wasHit_(wasHit), known_(variant_.compiled.launches) {}

bool LaunchLog::isNew(const std::string& launch) const {
  const std::lock_guard lock(mutex_);
  return fruitlessCaptures_ < kMostFruitlessCaptures && known_.size() < kMostLaunches &&
         !known_.contains(launch);
}

void LaunchLog::watch(const std::string& launch, cl_event event) {
  if (const std::lock_guard lock(mutex_); !known_.insert(launch).second) return;
  watchForExit();
  if (wasHit_) {
    sharedCache().report(cache::Shortfall::Incomplete, variant_.key.fields,
                         "its entry had no code for the launch " + Attribute(launch).toString());
  }
  auto* watched = new Watched{shared_from_this(), launch};
  if (next().clSetEventCallback(event, CL_RUNNING, onRunning, watched) != CL_SUCCESS)
    delete watched;
}

void LaunchLog::capture(const Launches& launches) {
  bool gained = false;
  try {
    gained = upgradeEntry(next(), sharedCache(), variant_, launches);
  } catch (const std::exception&) {
    // The entry stays as it was, and the next hit reports what it lacks.
  }
  const std::lock_guard lock(mutex_);
  fruitlessCaptures_ = gained ? 0 : fruitlessCaptures_ + 1;
}

void captureStartedLaunches() noexcept {
  if (!anyStarted || threadIsEnding || processIsExiting) return;
  std::unique_lock lock(started().mutex);
  const auto byLog = std::exchange(started().byLog, {});
  // A forked child has none of the driver's threads.
  const bool isOurs = started().process == ::getpid();
  anyStarted = false;
  lock.unlock();
  if (!isOurs) return;
  for (const auto& [log, launches] : byLog) log->capture(launches);
}

}  // namespace poppack::opencl::layer
