#pragma once

#include <atomic>
#include <exception>
#include <functional>
#include <string>

#include "poppack/log.hpp"
#include "support/progress.hpp"
#include "support/text.hpp"

namespace poppack::cache::detail {

using poppack::detail::quote;
using poppack::detail::rethrowIfStopped;
using poppack::detail::throwIfStopped;
using poppack::detail::Unreported;

/// The exception being handled, safe to print. A Store or a Source may throw anything. If the
/// caller has asked to stop, that is thrown instead, since it is nobody's failure.
inline std::string currentFailure() {
  rethrowIfStopped();
  try {
    throw;
  } catch (const std::exception& error) {
    return poppack::detail::printable(error.what());
  } catch (...) {
    if (!std::current_exception()) throw;  // The thread is being cancelled.
    return "an exception of unknown type";
  }
}

enum class WarningKind { Directory, Damage, ReadOnlyTier, LongWait, Untrusted, Signing, Modes };

/// Passes on the first warning of each kind. Safe to share among threads.
class Warnings {
 public:
  explicit Warnings(std::function<void(std::string_view)> callback)
      : callback_(callback ? std::move(callback) : logWarning) {}

  void once(WarningKind kind, const std::string& message) noexcept {
    const unsigned bit = 1U << static_cast<unsigned>(kind);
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
