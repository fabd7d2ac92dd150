#pragma once

#include <map>
#include <set>
#include <string>

#include "poppack/export.hpp"

namespace poppack {

/// Describes what a section needs of a device, or describes a device itself, as properties (such as
/// arch=sm_90) and features (such as avx2).
///
/// Sections with the same kind, program and name but different targets are called variants. If
/// several variants fit a device, a look-up chooses the one that states the most properties and
/// features.
struct POPPACK_API Target {
  std::map<std::string, std::string> properties{};  ///< Such as "api", "vendor" and "arch".
  std::set<std::string> features{};

  /// Whether `device` has every property and feature of this target. An empty target fits every
  /// device.
  bool fits(const Target& device) const;

  /// Such as "api=cuda,arch=sm_90,+fp8", or "any" for the empty target. Safe to print.
  std::string toString() const;

  friend bool operator==(const Target&, const Target&) = default;
};

}  // namespace poppack
