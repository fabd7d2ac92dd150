#pragma once

#include "container/read/catalog.hpp"

// How ReaderOptions::trustedKeys applies. What makes a signature good is for the Trust to say.
namespace poppack::detail {

/// Adds one file's segments to `catalog` if its options trust that file, and otherwise throws. The
/// signatures are set aside, as nothing vouches for them.
void addIfTrusted(const Segments& file, Catalog& catalog);

/// Refuses a section from a Reader without trustedKeys, if `catalog` has them.
void requireTrusted(const Catalog& catalog, const Section& section);

/// `options` with the keys that apply to them. Applying it again changes nothing.
ReaderOptions withTrustOfProcess(ReaderOptions options);

}  // namespace poppack::detail
