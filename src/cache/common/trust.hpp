#pragma once

#include "poppack/sign.hpp"
#include "support/call_context.hpp"

namespace poppack::cache::detail {

/// Accepts what `signer` has signed.
inline Trust trustIn(const Signer& signer) {
  return sign::TrustedKeys().addPem(signer.publicPem());
}

/// If both refuse a file, the error is that of `first`.
inline Trust eitherOf(Trust first, Trust second) {
  return [first = std::move(first), second = std::move(second)](const Reader& file) -> Approval {
    try {
      return first(file);
    } catch (const Error& refusal) {
      poppack::detail::rethrowIfStopped();
      try {
        return second(file);
      } catch (const Error&) {
        poppack::detail::rethrowIfStopped();
        throw Error(refusal);
      }
    }
  };
}

}  // namespace poppack::cache::detail
