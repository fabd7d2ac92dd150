#pragma once

#include <memory>
#include <mutex>
#include <string>

#include "opencl/shared/cached_build.hpp"

namespace poppack::opencl::layer {

/// Finds the launches of one variant whose code its entry lacks. Safe to share among threads.
class LaunchLog : public std::enable_shared_from_this<LaunchLog> {
 public:
  LaunchLog(detail::Variant variant, bool wasHit);

  bool isNew(const std::string& launch) const;
  /// Has the code of `launch` captured once `event` has begun to run. Takes no reference to it.
  void watch(const std::string& launch, cl_event event);
  void capture(const detail::Launches& launches);

 private:
  const detail::Variant variant_;
  const bool wasHit_;
  mutable std::mutex mutex_;
  detail::Launches known_;
  int fruitlessCaptures_ = 0;
};

/// Upgrades the entries of the launches that have begun to run. Costs one load when there are none.
/// It calls the compiler, so it is for where the program waits anyway.
void captureStartedLaunches() noexcept;

}  // namespace poppack::opencl::layer
