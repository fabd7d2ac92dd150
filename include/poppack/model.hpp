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
  /// By default, the only program that has metadata.
  std::string program{};
  /// Chooses among variants. It may be left out if there are none.
  std::optional<Target> device{};
  /// Turn this off for a model that may have been saved without its executable.
  bool requireExecutable = true;
};

/// The sections of one program, gathered from a Reader and checked against each other. It reads no
/// payload. Cheap to copy; safe to share among threads.
///
/// The constructor names what is wrong in an Error: NotFound or Ambiguous for a part; Conflict as
/// the Reader's onConflict says, or for an alias whose original was replaced without it; Mismatch
/// for a tensor or a feed that disagrees with its anchor, or for parts of different builds.
class POPPACK_API Model {
 public:
  explicit Model(const Reader& reader, const ModelOptions& options = {});

  const std::string& name() const noexcept;
  /// Nothing only if there is no executable and no part states a hash.
  std::optional<Hash> hash() const noexcept;
  const Metadata& metadata() const noexcept;

  // These throw Error(NotFound) if there is none.
  Section executable() const;
  Section opaque(std::string_view name) const;
  Section tensor(std::string_view name) const;
  Feed feed(std::string_view name) const;

  // In file order, with the ones that serve every program.
  const std::vector<Section>& opaques() const noexcept;
  const std::vector<Section>& tensors() const noexcept;
  const std::vector<Section>& feeds() const noexcept;

  /// The input anchors for which the files have a tensor or a feed.
  const std::vector<Anchor>& fileInputs() const noexcept;
  /// The input anchors that the user must supply.
  const std::vector<Anchor>& userInputs() const noexcept;
  const std::vector<Anchor>& outputs() const noexcept;

 private:
  friend class WeightMap;
  struct Parts;
  const Reader& reader() const noexcept;
  const Scope& scope() const noexcept;

  std::shared_ptr<const Parts> parts_;
};

}  // namespace poppack
