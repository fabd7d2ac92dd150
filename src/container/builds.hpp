#pragma once

#include <optional>
#include <span>

#include "container/segment.hpp"

// Which build of its program a section comes from, so that a hash never vouches for other code.
namespace poppack::detail {

/// The hash that the section's segment lists for its program.
std::optional<Hash> listedHashOf(const Section& section);

/// The hash that an executable inherits when it follows `earlier`: its program's if it is a further
/// variant, and none if it replaces one.
std::optional<Hash> hashForAppended(const Segments& earlier, const SectionInfo& executable);

/// Throws Error(`code`) if some of these sections belong to one program but not to one build of it.
/// Hashes that are merely the digests of executables do not conflict with each other.
void requireSameBuilds(std::span<const Section> sections, ErrorCode code);

/// Throws Error(Conflict) if `replacement`, which won over the original of `alias`, has other
/// bytes.
void requireStillTied(const Section& alias, const Section& replacement);

}  // namespace poppack::detail
