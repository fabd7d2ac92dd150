#pragma once

#include <memory>
#include <mutex>
#include <string>

#include "opencl/shared/cached_build.hpp"

namespace poppack::opencl::layer {

struct Launch {
  /// The kernel's name, a space, and all else that decides which code runs.
  std::string description;
  /// Whether the driver chooses the local size. Then many descriptions share one piece of code.
  bool isSizedByDriver = false;
};

/// Finds the launches of one variant whose code its entry lacks. Safe to share among threads.
class LaunchLog : public std::enable_shared_from_this<LaunchLog> {
 public:
  LaunchLog(detail::Variant variant, bool wasHit);

  bool isNew(const Launch& launch) const;
  /// Has the code of `launch` captured once `event` has begun to run. Takes no reference to it.
  void watch(const Launch& launch, cl_event event);
  /// Upgrades the entry with every launch that has begun to run. It calls the compiler.
  void capture() noexcept;

 private:
  struct Watched;
  static void CL_CALLBACK onRunning(cl_event event, cl_int status, void* watched);
  bool knowsKernelOf(const Launch& launch) const;

  const detail::Variant variant_;
  const bool wasHit_;
  mutable std::mutex mutex_;
  detail::Launches known_;
  detail::Launches uncaptured_;
  std::size_t newLaunches_ = 0;
  /// Launches that have gained nothing since the last that did.
  std::size_t fruitlessLaunches_ = 0;
};

/// Captures the logs that are due. Costs one load when there are none. It calls the compiler, so it
/// is for where the program waits anyway.
void captureStartedLaunches() noexcept;

}  // namespace poppack::opencl::layer
