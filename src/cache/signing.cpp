#include "cache/signing.hpp"

#include "cache/entry_file.hpp"

namespace poppack::cache::detail {
namespace {

Trust eitherOf(Trust own, Trust others) {
  return [own = std::move(own), others = std::move(others)](const Reader& file) {
    try {
      return own(file);
    } catch (const Error&) {
      if (!others) throw;
      return others(file);
    }
  };
}

}  // namespace

// Whoever signs must take in nothing unsigned, since a new entry may be made from a hit.
Signing::Signing(const CacheOptions& options, Warnings& warnings)
    : warnings_(warnings), trust_(options.trustedKeys) {
  if (options.signingKey.empty()) return;
  sign::TrustedKeys own;
  try {
    key_ = sign::PrivateKey::fromFile(options.signingKey);
    own.addPem(key_->publicPem());
  } catch (const Error& error) {
    warnings.always(std::string("cannot use the signing key: ") + error.what());
  }
  trust_ = eitherOf(own, options.trustedKeys);
}

std::optional<View> Signing::forSharing(const View& file) const {
  if (!trust_) return file;
  if (!key_) return std::nullopt;
  try {
    return signEntry(file, *key_);
  } catch (...) {
    warnings_.once(Trouble::Signing, "cannot sign an entry: " + currentFailure());
    return std::nullopt;
  }
}

}  // namespace poppack::cache::detail
