#pragma once

#include "cache/common/entry_file.hpp"

// Copies of entries, for another tier or under another key.
namespace poppack::cache::detail {

/// A copy of a file that is known to be whole, with one more signature.
View signedCopy(const View& file, const Signer& signer);

/// The entry as it may be passed on: without the text of its key, and signed by `signer` unless
/// that is empty. Taking the text out drops the entry's signatures.
View copyToShare(const CheckedEntry& entry, const Signer& signer = {});

/// Throws Error(Untrusted), for a trusted entry whose copy would not be trusted.
[[noreturn]] void failForWantOfSigner(const std::string& name);

/// What `check` throws if the fault lies with one entry, which can be passed over. That is logged,
/// after `verdict`. Any other failure is thrown on.
std::optional<Error> faultOfEntry(std::string_view verdict, const std::function<void()>& check);

}  // namespace poppack::cache::detail
