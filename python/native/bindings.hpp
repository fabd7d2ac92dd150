#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/set.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "poppack/poppack.hpp"

// poppack._native, which only the package itself uses. Everything here is called with the GIL
// unless it says otherwise, and lets it go around whatever may read, write or wait.
namespace poppack::python {

namespace nb = nanobind;

// One for each file.
void bindMemory(nb::module_& module);
void bindReading(nb::module_& module);
void bindWriting(nb::module_& module);
void bindCache(nb::module_& module);

/// A Python object that may be copied and dropped on any thread, without the GIL.
inline std::shared_ptr<nb::object> share(nb::object object) {
  return {new nb::object(std::move(object)), [](nb::object* held) {
            const nb::gil_scoped_acquire gil;
            delete held;
          }};
}

/// Needs no GIL. Now and then it runs Python's signal handlers, and throws what they raise.
void heedSignals();

template <typename Work>
auto withoutGil(const Work& work) {
  const nb::gil_scoped_release released;
  return work();
}

}  // namespace poppack::python
