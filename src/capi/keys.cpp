#include "capi/keys.hpp"

#include <array>

namespace poppack::capi {
namespace {

sign::PublicKey publicKeyFrom(const poppack_signer& given) {
  if ((given.public_key_file == nullptr) == (given.public_key_pem == nullptr)) {
    fail(ErrorCode::InvalidArgument,
         "sign needs exactly one of public_key_file and public_key_pem");
  }
  return given.public_key_file != nullptr ? sign::PublicKey::fromFile(given.public_key_file)
                                          : sign::PublicKey::fromPem(given.public_key_pem);
}

}  // namespace

Trust trustFrom(const char* file, const char* pem) {
  if (file == nullptr && pem == nullptr) return nullptr;
  sign::TrustedKeys keys;
  if (file != nullptr) keys.addFile(file);
  if (pem != nullptr) keys.addPem(pem);
  return keys;
}

sign::PrivateKey privateKeyFrom(const poppack_signer* signer) {
  const poppack_signer given = copyIn(&required(signer, "signer"), "signer");
  const std::array ways{given.private_key_file != nullptr, given.private_key_pem != nullptr,
                        given.sign != nullptr};
  if (std::ranges::count(ways, true) != 1) {
    fail(ErrorCode::InvalidArgument,
         "a signer needs exactly one of private_key_file, private_key_pem and sign");
  }
  if (given.sign == nullptr &&
      (given.public_key_file != nullptr || given.public_key_pem != nullptr)) {
    fail(ErrorCode::InvalidArgument, "a signer takes a public key only with sign");
  }
  if (given.private_key_file != nullptr) return sign::PrivateKey::fromFile(given.private_key_file);
  if (given.private_key_pem != nullptr) return sign::PrivateKey::fromPem(given.private_key_pem);
  return sign::PrivateKey::fromCallback(publicKeyFrom(given), [given](Bytes message) {
    std::vector<std::byte> answer(256);
    std::size_t size = answer.size();
    throwIfError(given.sign(given.user, message.data(), message.size(), answer.data(), &size));
    answer.resize(std::min(size, answer.size()));
    return answer;
  });
}

Signer signerFrom(const poppack_signer* signer) {
  return signer == nullptr ? Signer() : Signer(privateKeyFrom(signer));
}

}  // namespace poppack::capi
