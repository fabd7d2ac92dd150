#pragma once

#include "bindings.hpp"

namespace poppack::python {

/// From None, or what poppack._core.signing.native_keys() gives.
Trust trustFrom(nb::handle keys);
/// From None, or what poppack._core.signing.native_private_key() gives.
Signer signerFrom(nb::handle key);

}  // namespace poppack::python
