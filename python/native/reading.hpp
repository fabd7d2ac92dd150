#pragma once

#include "bindings.hpp"

namespace poppack::python {

/// From what poppack._core.options.for_loading() gives.
ReaderOptions readerOptionsFrom(const nb::dict& items);

}  // namespace poppack::python
