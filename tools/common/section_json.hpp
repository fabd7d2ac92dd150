#pragma once

#include "poppack/reader.hpp"
#include "support/field.hpp"

// The shapes that `popinspect --json` and manifests share. They are built as attributes, which
// poppack::json turns into text.
namespace poppack::tools {

using detail::plainNumber;

Attribute targetJson(const Target& target);

/// All that the section's descriptor says.
Attributes descriptorJson(const SectionInfo& section);

const char* toString(Layout layout);
const char* toString(Compression compression);

}  // namespace poppack::tools
