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
  /// Where the payload is; "-" is standard input. Empty for metadata and aliases.
  std::string file{};
  /// For an alias, the place of its original in the plan.
  std::optional<std::size_t> aliasOf{};
  std::optional<TensorInfo> info{};
  Metadata metadata{};
  SectionOptions options{};
  /// Where it was asked for, if an error should say so.
  std::string origin{};
};

/// A segment to write.
struct Plan {
  Attributes attributes{};
  std::vector<PlannedSection> sections{};

  /// Of the payloads, or 0 if one is a pipe.
  std::uint64_t size() const;
  void writeTo(Writer& writer) const;
};

/// Reads a JSON manifest. Throws Error(InvalidArgument), which names the field.
Plan readManifest(const std::string& path);

}  // namespace poppack::tools
