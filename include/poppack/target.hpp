#pragma once

#include <map>
#include <set>
#include <string>

#include "poppack/export.hpp"

namespace poppack {

/// What a section needs of a device, or what a device is and has. Each property and each feature
/// is a term. Of the variants that fit a device, the one with the most terms is chosen.
struct POPPACK_API Target {
  std::map<std::string, std::string> properties{};  ///< Such as "api", "vendor" and "arch".
  std::set<std::string> features{};

  /// Whether `device` has every term of this target. The empty target fits every device.
  bool fits(const Target& device) const;

  /// Such as "api=cuda,arch=sm_90,+fp8", or "any" for the empty target. Safe to print.
  std::string toString() const;

  friend bool operator==(const Target&, const Target&) = default;
};

}  // namespace poppack
