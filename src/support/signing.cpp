#include "support/signing.hpp"

namespace poppack {

std::string Signer::id() const { return key_ ? key_->id() : ""; }

std::string Signer::publicPem() const { return key_ ? key_->publicPem() : ""; }

}  // namespace poppack
