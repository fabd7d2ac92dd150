#pragma once

#include "bindings.hpp"

namespace poppack::python {

/// From None, or what poppack._core.signing.native_keys() gives.
Trust trustFrom(nb::handle keys);

}  // namespace poppack::python
