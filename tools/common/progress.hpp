#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <string>

namespace poppack::tools {

/// A bar on standard error, if that is a terminal and the work lasts. Erases itself.
class ProgressBar {
 public:
  /// `total` is in bytes, or 0 if unknown.
  explicit ProgressBar(std::string label, std::uint64_t total = 0);
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar();

  void setTotal(std::uint64_t total) { total_ = total; }
  void advance(std::uint64_t bytes);
  /// For an onProgress option. Must not be called after this is gone.
  std::function<void(std::uint64_t)> callback() {
    return [this](std::uint64_t bytes) { advance(bytes); };
  }

 private:
  std::string label_;
  std::uint64_t total_;
  std::uint64_t done_ = 0;
  bool onTerminal_;
  bool shown_ = false;
  std::chrono::steady_clock::time_point nextDraw_;
};

}  // namespace poppack::tools
