// In place of the rest of this folder when POPPACK_WITH_SIGN is off, for the cache, the tools and
// Python to link.

#include "poppack/sign.hpp"

namespace poppack::sign {
namespace {

[[noreturn]] void failAbsent() {
  throw Error(ErrorCode::Unsupported, "this Poppack was built without POPPACK_WITH_SIGN");
}

}  // namespace

TrustedKeys& TrustedKeys::addFile(const std::filesystem::path& /*file*/) { failAbsent(); }
TrustedKeys& TrustedKeys::addPem(std::string_view /*pem*/) { failAbsent(); }
Approval TrustedKeys::operator()(const Reader& /*file*/) const { failAbsent(); }

PublicKey PublicKey::fromFile(const std::filesystem::path& /*file*/) { failAbsent(); }
PublicKey PublicKey::fromPem(std::string_view /*pem*/) { failAbsent(); }
std::string PublicKey::id() const { failAbsent(); }

PrivateKey PrivateKey::generate(const std::filesystem::path& /*file*/) { failAbsent(); }
PrivateKey PrivateKey::fromFile(const std::filesystem::path& /*file*/) { failAbsent(); }
PrivateKey PrivateKey::fromPem(std::string_view /*pem*/) { failAbsent(); }
PrivateKey PrivateKey::fromCallback(const PublicKey& /*publicKey*/, Callback /*sign*/) {
  failAbsent();
}
PrivateKey PrivateKey::fromCommand(const PublicKey& /*publicKey*/, std::string /*command*/) {
  failAbsent();
}
void PrivateKey::sign(const std::filesystem::path& /*file*/, const ReaderOptions& /*reading*/,
                      const CommitOptions& /*commit*/) const {
  failAbsent();
}
void PrivateKey::writeSignature(const Input& /*file*/, const Output& /*out*/,
                                const ReaderOptions& /*reading*/) const {
  failAbsent();
}

}  // namespace poppack::sign
