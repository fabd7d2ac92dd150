#pragma once

#include "capi/boundary.hpp"

namespace poppack::capi {

/// Empty if both are NULL.
Trust trustFrom(const char* file, const char* pem);

/// Empty for NULL.
Signer signerFrom(const poppack_signer* signer);

}  // namespace poppack::capi
