#pragma once

#include <fmt/format.h>

#include <chrono>
#include <memory>
#include <string>
#include "os/machine/random.hpp"
#include "support/call_context.hpp"

namespace poppack::remote::detail {

struct StoreSettings {
  std::string name;
  bool readOnly;
  std::chrono::milliseconds timeout;
};

/// What tells the holder of a lease from any other.
inline std::string newHolderName() {
  return fmt::format("{:016x}{:08x}", os::randomBits(), os::randomBits() >> 32);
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
