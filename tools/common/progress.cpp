#include "common/progress.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "common/console.hpp"
#include "common/text.hpp"
#include "os/files/readiness.hpp"

namespace poppack::tools {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::chrono::milliseconds kQuietAtFirst(300);
constexpr std::chrono::milliseconds kBetweenDraws(100);
constexpr std::size_t kWidth = 30;
constexpr const char* kEraseLine = "\r\033[K";

}  // namespace

ProgressBar::ProgressBar(std::string label, std::optional<std::uint64_t> total)
    : label_(std::move(label)),
      total_(total),
      onTerminal_(os::isTerminal(os::kStandardError)),
      nextDraw_(Clock::now() + kQuietAtFirst),
      following_({.onProgress = std::bind_front(&ProgressBar::follow, this)}) {}

ProgressBar::~ProgressBar() {
  if (shown_) printError(kEraseLine);
}

void ProgressBar::follow(std::uint64_t done, std::uint64_t total) {
  if (!total_) return draw(done, total);
  // Within one call, `done` only grows and `total` stays.
  if (done <= lastDone_ || total != lastTotal_) doneByEarlierCalls_ += lastDone_;
  lastDone_ = done;
  lastTotal_ = total;
  draw(doneByEarlierCalls_ + done, *total_);
}

void ProgressBar::draw(std::uint64_t done, std::uint64_t total) {
  if (!onTerminal_ || Clock::now() < nextDraw_) return;
  nextDraw_ = Clock::now() + kBetweenDraws;
  shown_ = true;
  std::string line = fmt::format("{}{} {}", kEraseLine, label_, humanSize(done));
  if (total != 0) {
    const double share = std::min(1.0, static_cast<double>(done) / static_cast<double>(total));
    const std::string filled(static_cast<std::size_t>(share * kWidth), '#');
    line = fmt::format("{}{} [{:<{}}] {:3.0f}% of {}", kEraseLine, label_, filled, kWidth,
                       share * 100, humanSize(total));
  }
  printError(line);
}

}  // namespace poppack::tools
