#include "cache/signing.hpp"

#include "cache/common/entry_copy.hpp"
#include "cache/common/trust.hpp"

namespace poppack::cache::detail {

Signing::Signing(const CacheOptions& options, Warnings& warnings)
    : warnings_(warnings),
      trust_(options.trustedKeys),
      trustForOwnDirectory_(trust_),
      key_(std::get<Signer>(options.signingKey)),
      localKey_(warnings) {
  // Whoever signs for others takes nothing on the local key: a new entry may be made from a hit.
  if (canShare()) return;
  trustForOwnDirectory_ = eitherOf(trust_, localKey_.trust());
}

std::optional<View> Signing::sign(const View& file) const {
  if (!trust_) return file;
  std::optional<View> copy;
  if (const auto failure =
          failureOf([&] { copy = signedCopy(file, key_ ? key_ : localKey_.signer()); })) {
    warnings_.once(WarningKind::Signing, "cannot sign an entry, so it is not stored: {}",
                   failure->what());
  }
  return copy;
}

}  // namespace poppack::cache::detail
