#pragma once

#include <string>

#include "poppack/section.hpp"
#include "poppack/sink.hpp"
#include "support/read_ahead.hpp"

namespace poppack::tools {

/// The section's name, percent-encoded so that it is never a path, a flag or hidden.
std::string safeFileName(const Section& section);

/// Writes the checked payload of the section at `place` to `sink` in bounded memory, and commits.
void writePayload(detail::ReadAhead& payloads, std::size_t place, Sink& sink);

}  // namespace poppack::tools
