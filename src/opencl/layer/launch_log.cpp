#include "opencl/layer/launch_log.hpp"

#include <atomic>
#include <set>

#include "opencl/layer/exit_guard.hpp"
#include "opencl/layer/layer.hpp"
#include "opencl/shared/capture.hpp"
#include "os/process/process.hpp"
#include "support/text.hpp"

namespace poppack::opencl::layer {
namespace {

constexpr std::size_t kMostLaunches = 4096;

struct DueLogs {
  std::mutex mutex;
  std::set<std::shared_ptr<LaunchLog>> logs;
};

std::atomic<bool> anyDue = false;
// A forked child has none of the driver's threads.
std::atomic<int> launchingProcess = 0;

DueLogs& due() {
  static auto& logs = *new DueLogs();
  return logs;
}

}  // namespace

struct LaunchLog::Watched {
  std::shared_ptr<LaunchLog> log;
  std::string description;
  bool hasCodeOfItsOwn = false;
};

LaunchLog::LaunchLog(Variant variant, bool wasHit)
    : variant_(std::move(variant)), wasHit_(wasHit), known_(variant_.compiled.launches) {}

bool LaunchLog::isNew(const Launch& launch) const {
  const std::lock_guard lock(mutex_);
  // However full the entry is, the first launch that it lacks is reported.
  return (known_.size() < kMostLaunches || newLaunches_ == 0) &&
         !known_.contains(launch.description);
}

bool LaunchLog::knowsKernelOf(const Launch& launch) const {
  const std::string kernel = launch.description.substr(0, launch.description.find(' ') + 1);
  const auto first = known_.lower_bound(kernel);
  return first != known_.end() && first->starts_with(kernel);
}

void LaunchLog::watch(const Launch& launch, cl_event event) {
  std::unique_lock lock(mutex_);
  const bool hasCodeOfItsOwn = !launch.isSizedByDriver || !knowsKernelOf(launch);
  if (!known_.insert(launch.description).second) return;
  ++newLaunches_;
  lock.unlock();

  watchForExit();
  if (wasHit_) {
    sharedCache().report(
        cache::Shortfall::Incomplete, variant_.key.fields,
        "its entry had no code for the launch " + poppack::detail::quote(launch.description));
  }
  auto* watched = new Watched{shared_from_this(), launch.description, hasCodeOfItsOwn};
  if (next().clSetEventCallback(event, CL_RUNNING, onRunning, watched) != CL_SUCCESS)
    delete watched;
}

// On a thread of the driver, which has compiled the kernel by now.
void CL_CALLBACK LaunchLog::onRunning(cl_event /*event*/, cl_int status, void* watched) {
  const std::unique_ptr<Watched> launch(static_cast<Watched*>(watched));
  if (status < 0) return;
  LaunchLog& log = *launch->log;
  launchingProcess = os::processId();
  const std::scoped_lock lock(log.mutex_, due().mutex);
  log.uncaptured_.insert(launch->description);
  // A program may have thousands of global sizes, so those are taken in batches that double.
  if (!launch->hasCodeOfItsOwn && log.uncaptured_.size() < log.fruitlessLaunches_) return;
  due().logs.insert(launch->log);
  anyDue = true;
}

void LaunchLog::capture() noexcept {
  if (launchingProcess != os::processId()) return;
  std::unique_lock lock(mutex_);
  const Launches launches = std::exchange(uncaptured_, {});
  lock.unlock();
  if (launches.empty()) return;
  bool gained = false;
  unlessExiting([&] {
    try {
      gained = upgradeEntry(next(), sharedCache(), variant_, launches);
    } catch (const std::exception&) {
      // The entry stays as it was, and the next hit reports what it lacks.
    }
  });
  lock.lock();
  fruitlessLaunches_ = gained ? 0 : fruitlessLaunches_ + launches.size();
}

void captureStartedLaunches() noexcept {
  if (!anyDue || launchingProcess != os::processId()) return;
  std::unique_lock lock(due().mutex);
  const auto logs = std::exchange(due().logs, {});
  anyDue = false;
  lock.unlock();
  for (const auto& log : logs) log->capture();
}

}  // namespace poppack::opencl::layer
