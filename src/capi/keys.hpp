#pragma once

#include "capi/boundary.hpp"
#include "poppack/sign.hpp"

namespace poppack::capi {

/// Empty if both are NULL.
Trust trustFrom(const char* file, const char* pem);

sign::PrivateKey privateKeyFrom(const poppack_signer* signer);
/// Empty for NULL.
Signer signerFrom(const poppack_signer* signer);

}  // namespace poppack::capi
