#pragma once

#include <optional>
#include <string>
#include <vector>

#include "poppack/writer.hpp"

namespace poppack::tools {

/// A section that flags or a manifest ask for.
struct PlannedSection {
  Kind kind{};
  Descriptor descriptor{};
  /// Where the payload is; "-" is standard input.
  std::string file{};
};

/// A segment to write.
struct Plan {
  Attributes attributes{};
  std::vector<PlannedSection> sections{};

  /// Of the payloads, or 0 if one is a pipe.
  std::uint64_t size() const;
  void writeTo(Writer& writer) const;
};

}  // namespace poppack::tools
