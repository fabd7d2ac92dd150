#pragma once

#include <map>
#include <unordered_map>

#include "container/write/delta_encoder.hpp"
#include "poppack/writer.hpp"

namespace poppack::detail {

/// Tells which section of a Writer's bases a new section is a later version of.
class BaseChooser {
 public:
  /// Throws Error(InvalidArgument) if committing `sink` would replace one of the bases.
  BaseChooser(const WriterOptions& options, Sink& sink);

  /// Null if there is none. `digest` is that of the new payload, if it is known already.
  std::shared_ptr<DeltaBase> baseFor(const SectionInfo& section, std::optional<Hash> digest);
  /// The section that baseFor() takes.
  std::optional<Section> choose(const SectionInfo& section, std::optional<Hash> digest) const;
  bool hasFoundAny() const noexcept { return hasFoundAny_; }

 private:
  // Of several sections with one key, the last counts. It is empty if they are not all versions of
  // one section.
  using Unique = std::map<std::string, std::optional<Section>>;

  std::optional<Section> predecessorOf(const SectionInfo& section) const;

  Bases bases_;
  std::unordered_map<Hash, Section> byDigest_;
  Unique byIdentity_;
  Unique byKindAndName_;
  Unique executablesByTarget_;
  bool hasFoundAny_ = false;
};

}  // namespace poppack::detail
