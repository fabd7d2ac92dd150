#pragma once

#include <string>
#include <string_view>

#include "common/progress.hpp"
#include "poppack/section.hpp"
#include "poppack/sink.hpp"

namespace poppack::tools {

/// The section's name, percent-encoded so that it is never a path, a flag or hidden.
std::string safeFileName(const Section& section);

/// Writes the checked payload to `sink` in bounded memory, and commits it.
void writePayload(const Section& section, Sink& sink, ProgressBar& progress);

/// Writes `text` to `sink`, and commits it.
void writeText(std::string_view text, Sink& sink);

}  // namespace poppack::tools
