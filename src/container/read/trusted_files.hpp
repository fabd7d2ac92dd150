#pragma once

#include <string_view>

#include "container/read/catalog.hpp"

// How ReaderOptions::trustedKeys applies. What makes a signature good is for the Trust to say.
namespace poppack::detail {

/// Adds one file's segments to `catalog` if its options trust that file, and otherwise throws. The
/// signatures are set aside, as nothing vouches for them.
void addIfTrusted(const Segments& file, Catalog& catalog);

/// Refuses a section from a Reader without trustedKeys, if `catalog` has them.
void requireTrusted(const Catalog& catalog, const Section& section);

/// For a reader that cannot check signatures, and so must not seem to.
void refuseTrustedKeys(const ReaderOptions& options, std::string_view reason);

}  // namespace poppack::detail
