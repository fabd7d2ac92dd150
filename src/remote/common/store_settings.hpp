#pragma once

#include <fmt/format.h>

#include <chrono>
#include <memory>
#include <random>
#include <string>
#include "base/call_context.hpp"

namespace poppack::remote::detail {

struct StoreSettings {
  std::string name;
  bool readOnly;
  std::chrono::milliseconds timeout;
  /// Enough to ride out a hiccup, within the timeout.
  unsigned retries = 2;
};

/// What tells the holder of a lease from any other.
inline std::string newHolderName() {
  std::random_device random;
  return fmt::format("{:08x}{:08x}{:08x}", random(), random(), random());
}

/// Calls `release` when its last copy goes. If that fails, the lease is left to expire.
std::shared_ptr<void> leaseEndingWith(auto release) {
  static char token;
  return {&token, [release = std::move(release)](void* /*token*/) noexcept {
            try {
              const poppack::detail::IgnoredStop evenSo;
              release();
            } catch (...) {  // NOLINT(bugprone-empty-catch)
            }
          }};
}

}  // namespace poppack::remote::detail
