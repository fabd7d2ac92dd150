#pragma once

#include "cache/common/entry_collection.hpp"

namespace poppack::cache::detail {

/// Throws if `input` is not a pack.
std::shared_ptr<const EntryCollection> openPack(const Input& input, const Trust& trust = {});

}  // namespace poppack::cache::detail
