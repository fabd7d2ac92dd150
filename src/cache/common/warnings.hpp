#pragma once

#include <atomic>
#include <functional>
#include <string>

#include "poppack/log.hpp"
#include "support/fail.hpp"
#include "support/progress.hpp"

namespace poppack::cache::detail {

using poppack::detail::fail;
using poppack::detail::failureOf;
using poppack::detail::quote;
using poppack::detail::throwIfStopped;
using poppack::detail::tolerating;
using poppack::detail::Unreported;

enum class WarningKind { Directory, Damage, ReadOnlyTier, LongWait, Untrusted, Signing, Modes };

/// Passes on the first warning of each kind. Safe to share among threads.
class Warnings {
 public:
  explicit Warnings(std::function<void(std::string_view)> callback)
      : callback_(callback ? std::move(callback) : logWarning) {}

  template <typename... Parts>
  void once(WarningKind kind, fmt::format_string<const Parts&...> pattern,
            const Parts&... parts) noexcept {
    const unsigned bit = 1U << static_cast<unsigned>(kind);
    if ((given_.fetch_or(bit) & bit) == 0) always(pattern, parts...);
  }

  template <typename... Parts>
  void always(fmt::format_string<const Parts&...> pattern, const Parts&... parts) const noexcept {
    try {
      // A Store or a Source may throw any text.
      callback_("compile cache: " + poppack::detail::printable(fmt::format(pattern, parts...)));
    } catch (...) {
      // A warning must not fail the job either.
    }
  }

 private:
  std::function<void(std::string_view)> callback_;
  std::atomic<unsigned> given_ = 0;
};

}  // namespace poppack::cache::detail
