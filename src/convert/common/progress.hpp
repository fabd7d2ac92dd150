#pragma once

#include <cstdint>
#include <utility>

#include "exec/progress.hpp"
#include "poppack/convert.hpp"

namespace poppack::convert {

class Progress {
 public:
  explicit Progress(OnProgress listener) : listener_(std::move(listener)) {}

  void setRemaining(std::uint64_t bytes) { total_ = done_ + bytes; }
  /// Long work that completes no bytes passes 0, so that the listener can give up.
  void advance(std::uint64_t bytes) {
    done_ += bytes;
    poppack::detail::throwIfStopped();
    if (listener_) listener_(done_, total_);
    call_.report(done_, total_);
  }

 private:
  OnProgress listener_;
  poppack::detail::CallProgress call_{0};
  std::uint64_t done_ = 0;
  std::uint64_t total_ = 0;
};

}  // namespace poppack::convert
