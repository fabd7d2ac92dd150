#pragma once

#include "bindings.hpp"

namespace poppack::python {

/// From the keywords of poppack.Reader, with the keys and the bases in their native forms.
ReaderOptions readerOptionsFrom(const nb::dict& items);

}  // namespace poppack::python
