#pragma once

#include "poppack/sign.hpp"
#include "support/support.hpp"

namespace poppack::test {

class WithKeys : public testing::Test {
 protected:
  TempDir dir;
  const sign::PrivateKey key = sign::PrivateKey::generate(dir / "key");
  const sign::PrivateKey other = sign::PrivateKey::generate(dir / "other");
  const ReaderOptions trusting{.trustedKeys = sign::TrustedKeys{dir / "key.pub"}};
};

}  // namespace poppack::test
