#pragma once

#include <algorithm>
#include <atomic>
#include <exception>
#include <functional>
#include <string>

#include "cache/posix.hpp"
#include "poppack/log.hpp"

namespace poppack::cache::detail {

/// The exception being handled, safe to print. A Store or a Source may throw anything.
inline std::string currentFailure() {
  try {
    throw;
  } catch (const std::exception& error) {
    const std::string text = error.what();
    const auto isPlain = [](unsigned char c) { return c >= ' ' && c <= '~'; };
    return std::ranges::all_of(text, isPlain) ? text : inQuotes(text);
  } catch (...) {
    if (!std::current_exception()) throw;  // The thread is being cancelled.
    return "an exception of unknown type";
  }
}

enum class Trouble { Directory, Damage, ReadOnlyTier, LongWait, Untrusted, Signing };

/// Passes on the first warning of each kind. Safe to share among threads.
class Warnings {
 public:
  explicit Warnings(std::function<void(std::string_view)> callback)
      : callback_(callback ? std::move(callback) : logWarning) {}

  void once(Trouble trouble, const std::string& message) noexcept {
    const unsigned bit = 1U << static_cast<unsigned>(trouble);
    if ((given_.fetch_or(bit) & bit) == 0) always(message);
  }

  void always(const std::string& message) const noexcept {
    try {
      callback_("compile cache: " + message);
    } catch (...) {
      // A warning must not fail the job either.
    }
  }

 private:
  std::function<void(std::string_view)> callback_;
  std::atomic<unsigned> given_ = 0;
};

}  // namespace poppack::cache::detail
