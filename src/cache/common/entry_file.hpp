#pragma once

#include <functional>
#include <string>

#include "poppack/cache.hpp"
#include "poppack/sign.hpp"

// An entry as bytes. See spec/cache.md.
namespace poppack::cache::detail {

Hash idOf(Bytes bytes);

/// A key together with the version of its cache: what an entry stores, and a hit compares.
struct FullKey {
  FullKey(const std::string& version, const Key& key);
  /// From what an entry stores.
  explicit FullKey(Bytes stored);

  /// As a map of "version" and "fields".
  Attributes decoded() const;

  Attribute::Blob bytes;
  Hash id;
};

/// The file that has `key` and whatever `fill` adds.
View writeEntry(const FullKey& key, const std::function<void(Writer&)>& fill);

View signEntry(const View& file, const sign::PrivateKey& key);

/// Opens a file that is known to be whole. `name` is for errors.
Reader openEntry(const View& file, const std::string& name);

struct CheckedEntry {
  Reader reader;
  FullKey key;
};
/// Checks every byte, and that the key within has this id, and with `trust` that it is signed.
/// Throws an Error that says what is wrong. The Reader shows no signatures.
CheckedEntry checkEntry(const View& file, const Hash& id, const std::string& name,
                        const Trust& trust = {});

}  // namespace poppack::cache::detail
