#pragma once

#include <functional>
#include <optional>
#include <string>

#include "cache/common/entry_collection.hpp"
#include "cache/common/outline.hpp"
#include "poppack/rewrite.hpp"

// An entry as bytes. See spec/cache.md.
namespace poppack::cache::detail {

/// The file that has `key` and whatever `fill` adds.
View writeEntry(const FullKey& key, const std::function<void(Writer&)>& fill);

/// A copy of a file that is known to be whole, with one more signature.
View signedCopy(const View& file, const Signer& signer);

/// Opens a file that is known to be whole. `name` is for errors.
Reader openEntry(const View& file, const std::string& name);

struct CheckedEntry {
  View file;
  Reader reader;
  Digest digest{};
  /// Set for an entry of the first form, which holds its key as text and must not be passed on.
  std::optional<FullKey> textOfKey{};

  bool isSigned() const { return reader.segments().front().size != file.size(); }
  /// Only if there is no `textOfKey`.
  Outline outline() const;
};
/// Checks every byte, and that the key within has this id, and with `trust` that it is signed.
/// Throws an Error that says what is wrong.
CheckedEntry checkEntry(const View& file, const Hash& id, const std::string& name,
                        const Trust& trust = {});

bool isGood(const View& file, const Hash& id, const Trust& trust);
/// Nothing if there is none. `collection` must have been opened with `trust`.
std::optional<CheckedEntry> readEntry(const EntryCollection& collection, const Hash& id,
                                      const Trust& trust);
/// In a handler: goes on throwing unless the fault lies with one entry, which can be passed over.
void rethrowUnlessOfTheEntry(const Error& error);

/// The entry as it may be passed on: without the text of its key, and signed by `signer` unless
/// that is empty. Taking the text out drops the entry's signatures.
View copyToShare(const CheckedEntry& entry, const Signer& signer = {});

/// Throws Error(Untrusted), for a trusted entry whose copy would not be trusted.
[[noreturn]] void failForWantOfSigner(const std::string& name);

/// How to write a copy of `file` that is compressed if `file` is.
RewriteOptions optionsToCopy(const Reader& file, const Signer& signer);

}  // namespace poppack::cache::detail
