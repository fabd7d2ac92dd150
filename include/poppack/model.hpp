#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "poppack/feed.hpp"
#include "poppack/reader.hpp"

namespace poppack {

struct ModelOptions {
  /// The name of the program to gather. By default, the only program that has a metadata section.
  std::string program{};
  /// Turn this off to accept a model that was saved without its executable.
  bool requireExecutable = true;
  /// What the device runs: see Scope. The best executable is chosen first, and the other sections
  /// then for the target that it fits. It may be left out if there are no variants.
  Targets targets{};
};

/// Everything that is needed to run one program: its metadata, executable, tensors, feeds and
/// opaque sections, gathered from a Reader and checked against each other. Making a Model reads no
/// payload. Cheap to copy; keeps the files open. Safe to share among threads.
class POPPACK_API Model {
 public:
  /// Throws an Error that names the problem:
  /// - NotFound or Ambiguous if a required section is missing, or if several sections match.
  /// - Conflict if two different sections have the same identity and the Reader's `onConflict` does
  ///   not choose, or if a section was replaced but an alias of that section was not.
  /// - Mismatch if a tensor or a feed disagrees with its Anchor, or if the sections come from
  ///   different builds of the program.
  explicit Model(const Reader& reader, const ModelOptions& options = {});

  [[nodiscard]] const std::string& name() const noexcept POPPACK_BORROWED;
  /// The program's hash. Empty only if there is no executable and no section states a hash.
  [[nodiscard]] std::optional<Hash> hash() const noexcept;
  [[nodiscard]] const Metadata& metadata() const noexcept POPPACK_BORROWED;

  // These throw Error(NotFound) if the model has no such section.
  Section executable() const;
  /// The further executable that was given this name: see asPartOf().
  Section part(std::string_view name) const;
  Section opaque(std::string_view name) const;
  Section tensor(std::string_view name) const;
  Feed feed(std::string_view name) const;

  /// The chosen variant of each further executable of the program, in file order.
  [[nodiscard]] const std::vector<Section>& parts() const noexcept POPPACK_BORROWED;

  // These lists are in file order, and include the sections that are available to every program.
  [[nodiscard]] const std::vector<Section>& opaques() const noexcept POPPACK_BORROWED;
  [[nodiscard]] const std::vector<Section>& tensors() const noexcept POPPACK_BORROWED;
  [[nodiscard]] const std::vector<Section>& feeds() const noexcept POPPACK_BORROWED;

  /// The input anchors whose values are in the files, as a tensor or a feed of the same name.
  [[nodiscard]] const std::vector<Anchor>& fileInputs() const noexcept POPPACK_BORROWED;
  /// The other input anchors, whose values you must supply.
  [[nodiscard]] const std::vector<Anchor>& userInputs() const noexcept POPPACK_BORROWED;
  [[nodiscard]] const std::vector<Anchor>& outputs() const noexcept POPPACK_BORROWED;

 private:
  friend class WeightMap;
  struct Parts;
  [[nodiscard]] const Reader& reader() const noexcept;
  [[nodiscard]] const Scope& scope() const noexcept;

  std::shared_ptr<const Parts> parts_;
};

}  // namespace poppack
