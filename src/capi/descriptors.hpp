#pragma once

#include "capi/boundary.hpp"

// Descriptors, between the structs of the C API and the library's own types.
namespace poppack::capi {

/// From a JSON object, or from nothing. `name` is for the message.
Attributes attributesFrom(poppack_text json, const char* name);
/// The reverse.
std::string jsonOf(const Attributes& attributes);

Target targetFrom(const poppack_target& target);
Scope scopeFrom(const poppack_scope& scope);

/// What the caller says of a section to write.
struct GivenDescriptor {
  explicit GivenDescriptor(const poppack_descriptor* descriptor);

  Kind kind;
  Descriptor common;
  std::optional<TensorInfo> tensor;
  std::string metadata;  ///< JSON.
};

/// A section's descriptor as a struct, with all that the struct points to.
class ShownDescriptor {
 public:
  explicit ShownDescriptor(const SectionInfo& section);
  ShownDescriptor(const ShownDescriptor&) = delete;
  ShownDescriptor& operator=(const ShownDescriptor&) = delete;

  const poppack_descriptor& get() const noexcept { return shown_; }

 private:
  Descriptor common_;
  std::vector<poppack_property> properties_;
  std::vector<poppack_text> features_;
  poppack_hash hash_{};
  std::string elementType_;
  std::vector<std::uint64_t> shape_;
  std::string attributes_;
  std::string metadata_;
  poppack_descriptor shown_{};
};

}  // namespace poppack::capi
