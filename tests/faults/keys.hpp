#pragma once

#ifdef POPPACK_WITH_SIGN
#include "poppack/sign.hpp"
#include "support/support.hpp"

namespace poppack::test {

/// A key that is made once in each process. It is of Ed25519, whose signatures are reproducible.
inline const std::string& privatePem() {
  static const std::string pem = [] {
    const TempDir dir;
    sign::PrivateKey::generate(dir / "key");
    return readFile(dir / "key");
  }();
  return pem;
}

inline ReaderOptions trustingOnly(const sign::PrivateKey& key) {
  return {.trustedKeys = sign::TrustedKeys().addPem(key.publicPem())};
}

}  // namespace poppack::test
#endif
