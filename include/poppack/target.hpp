#pragma once

#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "poppack/export.hpp"

namespace poppack {

/// Describes what a section needs of a device, or describes a device itself, as properties (such as
/// arch=sm_90) and features (such as avx2).
///
/// Sections with the same kind, program and name but different targets are called variants.
struct POPPACK_API Target {
  std::map<std::string, std::string> properties{};  ///< Such as "api", "vendor" and "arch".
  std::set<std::string> features{};

  /// Whether `device` has every property and feature of this target. An empty target fits every
  /// device.
  [[nodiscard]] bool fits(const Target& device) const;

  /// Such as "api=cuda,arch=sm_90,+fp8", or "any" for the empty target. Safe to print.
  [[nodiscard]] std::string toString() const;

  friend bool operator==(const Target&, const Target&) = default;
};

/// Everything that a device can run, with the best first. A look-up takes the variant that fits the
/// earliest of these. Variants that state no "arch" are taken only if no other fits. Of several
/// that fit one target, it takes the one that states the most properties and features.
using Targets = std::vector<Target>;

/// The targets of a device, by the rules of spec/registry.md. `device` is "host" for this CPU, or a
/// name such as "sm_89", "gfx942:xnack-", "x86-64-v3" or "aarch64". With commas you can add terms
/// to a device, as in "sm_90,+fp8,driver=550", and join devices, as in "host,sm_89". Throws
/// Error(InvalidArgument) for a name that it does not know.
[[nodiscard]] POPPACK_API Targets targetsOf(std::string_view device);

}  // namespace poppack
