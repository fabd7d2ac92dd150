#include "cache/signing.hpp"

#include "cache/common/entry_file.hpp"
#include "cache/common/warnings.hpp"

namespace poppack::cache::detail {
namespace {

Trust eitherOf(Trust own, Trust others) {
  return [own = std::move(own), others = std::move(others)](const Reader& file) {
    try {
      return own(file);
    } catch (const Error&) {
      rethrowIfStopped();
      if (!others) throw;
      return others(file);
    }
  };
}

// What was compiled here has no signature. What has one may be of a key that is now retired.
Trust unlessUnsigned(Trust trust) {
  return [trust = std::move(trust)](const Reader& file) -> Approval {
    if (file.segments().size() > 1) return trust(file);
    return ChunkCheck([](std::size_t /*section*/, std::uint64_t /*chunk*/, Bytes /*decoded*/) {});
  };
}

}  // namespace

Signing::Signing(const CacheOptions& options, Warnings& warnings)
    : warnings_(warnings), trust_(options.trustedKeys) {
  if (!options.signingKey.empty()) {
    sign::TrustedKeys own;
    try {
      key_ = sign::PrivateKey::fromFile(options.signingKey);
      own.addPem(key_->publicPem());
    } catch (const Error& error) {
      warnings.always(std::string("cannot use the signing key: ") + error.what());
    }
    trust_ = eitherOf(own, options.trustedKeys);
  }
  // Whoever signs must take in nothing unsigned, since a new entry may be made from a hit.
  if (trust_) trustForOwnDirectory_ = key_ ? trust_ : unlessUnsigned(trust_);
}

std::optional<View> Signing::forSharing(const View& file) const {
  if (!trust_) return file;
  if (!key_) return std::nullopt;
  try {
    return signEntry(file, *key_);
  } catch (...) {
    warnings_.once(WarningKind::Signing, "cannot sign an entry: " + currentFailure());
    return std::nullopt;
  }
}

}  // namespace poppack::cache::detail
