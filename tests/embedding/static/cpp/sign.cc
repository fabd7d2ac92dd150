// sign FILE: signs it with a new key, which it saves as "key" and "key.pub".

#include <poppack/sign.hpp>

int main(int /*argc*/, char** argv) {
  poppack::sign::PrivateKey::generate("key").sign(argv[1]);
  const poppack::Reader in(argv[1], {.trustedKeys = poppack::sign::TrustedKeys{"key.pub"}});
  return in.signedBy().size() == 1 ? 0 : 1;
}
