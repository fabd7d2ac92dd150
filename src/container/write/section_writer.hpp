#pragma once

#include <memory>

#include "container/write/writer_core.hpp"

namespace poppack::detail {

/// Opens a section of `core`.
SectionWriter beginSection(const std::shared_ptr<WriterCore>& core, const SectionInfo& info,
                           const SectionOptions& options);

}  // namespace poppack::detail
