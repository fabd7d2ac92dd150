#include "capi/keys.hpp"

#include <array>

#include "support/signing.hpp"

namespace poppack::capi {

Trust trustFrom(const char* file, const char* pem) {
  if (file == nullptr && pem == nullptr) return nullptr;
  std::vector<std::string> files;
  if (file != nullptr) files.emplace_back(file);
  return detail::keyLoader().trust(files, pem);
}

Signer signerFrom(const poppack_signer* signer) {
  if (signer == nullptr) return {};
  const poppack_signer given = copyIn(signer, "signer");
  const std::array ways{given.private_key_file != nullptr, given.private_key_pem != nullptr,
                        given.sign != nullptr};
  if (std::ranges::count(ways, true) != 1) {
    fail(ErrorCode::InvalidArgument,
         "a signer needs exactly one of private_key_file, private_key_pem and sign");
  }
  if (given.sign == nullptr) {
    if (given.public_key_file != nullptr || given.public_key_pem != nullptr) {
      fail(ErrorCode::InvalidArgument, "a signer takes a public key only with sign");
    }
    return detail::keyLoader().signer(given.private_key_file, given.private_key_pem, nullptr);
  }
  if ((given.public_key_file == nullptr) == (given.public_key_pem == nullptr)) {
    fail(ErrorCode::InvalidArgument,
         "sign needs exactly one of public_key_file and public_key_pem");
  }
  const auto sign = [given](Bytes message) {
    std::vector<std::byte> answer(256);
    std::size_t size = answer.size();
    throwIfError(given.sign(given.user, message.data(), message.size(), answer.data(), &size));
    answer.resize(std::min(size, answer.size()));
    return answer;
  };
  return detail::keyLoader().signer(given.public_key_file, given.public_key_pem, sign);
}

}  // namespace poppack::capi
