#pragma once

#include <chrono>
#include <cstdint>
#include <string>

#include "poppack/call.hpp"

namespace poppack::tools {

/// A bar on standard error, if that is a terminal and the work lasts. It follows the
/// calls that this thread makes while it lives, and erases itself.
class ProgressBar {
 public:
  /// `total` is in bytes. If it is 0, that of the current call is shown.
  explicit ProgressBar(std::string label, std::uint64_t total = 0);
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar();

  /// For work that is many calls: counts bytes that are done for good.
  void advance(std::uint64_t bytes);

 private:
  void follow(std::uint64_t done, std::uint64_t total);
  void draw(std::uint64_t done, std::uint64_t total);

  std::string label_;
  std::uint64_t total_;
  std::uint64_t done_ = 0;
  bool onTerminal_;
  bool shown_ = false;
  std::chrono::steady_clock::time_point nextDraw_;
  CallScope following_;
};

}  // namespace poppack::tools
