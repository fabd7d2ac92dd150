#pragma once

#include "poppack/attribute.hpp"
#include "poppack/metadata.hpp"

// Metadata as JSON with the keys of the canonical descriptor: see spec/format.md.
namespace poppack::capi {

/// From the canonical descriptor's map. Its numbers become plain JSON numbers.
std::string metadataJsonOf(const Attribute& canonical);

/// A key that is left out has its default. Throws Error(InvalidArgument) for any other key.
Metadata metadataFrom(const Attributes& fields);
TensorInfo tensorInfoFrom(const Attributes& fields);

}  // namespace poppack::capi
