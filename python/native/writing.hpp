#pragma once

#include "bindings.hpp"

namespace poppack::python {

/// From what poppack._core.options.for_saving() gives.
WriterOptions writerOptionsFrom(const nb::dict& items);
/// For a call that reads no Poppack file but a base, so that the Writer can refuse a lone identity.
WriterOptions newFileOptionsFrom(const nb::dict& items);

/// Calls `fill` with a Python object for `writer`, which is of no use once this returns. Throws if
/// `fill` does, or if it gave up the writer.
void lendWriter(Writer& writer, nb::handle fill);

}  // namespace poppack::python
