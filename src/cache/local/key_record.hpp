#pragma once

#include "cache/common/entry_file.hpp"
#include "cache/local/directory.hpp"

// The private outline of an entry's key, for `popcache why` and `list`. It may be lost.
namespace poppack::cache::detail {

void writeKeyRecord(const Directory& directory, const FullKey& key);

/// Nothing if it is missing, damaged or another user's.
std::optional<Outline> readKeyRecord(const Directory& directory, const Hash& id);

/// The most that this user can learn of the key of an entry of `collection`.
Outline outlineForPeople(const EntryCollection& collection, const Hash& id,
                         const CheckedEntry& entry);

}  // namespace poppack::cache::detail
