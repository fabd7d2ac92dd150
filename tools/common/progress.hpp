#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>

#include "poppack/call.hpp"

namespace poppack::tools {

/// A bar on standard error, if that is a terminal and the work lasts. It follows the
/// calls that this thread makes while it lives, and erases itself.
class ProgressBar {
 public:
  /// For work that is one call, which knows its own total.
  explicit ProgressBar(std::string label) : ProgressBar(std::move(label), std::nullopt) {}
  /// For work that is many calls, whose bytes add up to `total`. That is 0 if it is not known.
  ProgressBar(std::string label, std::optional<std::uint64_t> total);
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar();

 private:
  void follow(std::uint64_t done, std::uint64_t total);
  void draw(std::uint64_t done, std::uint64_t total);

  std::string label_;
  std::optional<std::uint64_t> total_;
  std::uint64_t doneByEarlierCalls_ = 0;
  std::uint64_t lastDone_ = 0;
  std::uint64_t lastTotal_ = 0;
  bool onTerminal_;
  bool shown_ = false;
  std::chrono::steady_clock::time_point nextDraw_;
  CallScope following_;
};

}  // namespace poppack::tools
