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
  using poppack::detail::tolerating;
  return [first = std::move(first), second = std::move(second)](const Reader& file) {
    return tolerating([&] { return first(file); },
                      [&](const Error& refusal) {
                        return tolerating([&] { return second(file); },
                                          [&](const Error&) -> Approval { throw Error(refusal); });
                      });
  };
}

}  // namespace poppack::cache::detail
