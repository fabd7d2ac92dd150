#include <chrono>

#include "bindings.hpp"

namespace poppack::python {
namespace {

// Paths in a message need not be UTF-8.
nb::object decoded(std::string_view text) {
  return nb::bytes(text.data(), text.size()).attr("decode")("utf-8", "backslashreplace");
}

void translateError(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    const nb::object made =
        nb::module_::import_("poppack._errors")
            .attr("make_error")(static_cast<int>(error.code()), decoded(error.what()),
                                error.systemError().value());
    PyErr_SetObject(made.type().ptr(), made.ptr());
  }
}

void logToPython(std::string_view message) {
  const nb::gil_scoped_acquire gil;
  nb::module_::import_("logging").attr("getLogger")("poppack").attr("warning")("%s",
                                                                               decoded(message));
}

}  // namespace

void heedSignals() {
  // Taking the GIL from a busy thread costs its whole switch interval, 5 ms.
  using Clock = std::chrono::steady_clock;
  thread_local Clock::time_point due;
  if (Clock::now() < due) return;
  const nb::gil_scoped_acquire gil;
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
  due = Clock::now() + std::chrono::milliseconds(50);
}

}  // namespace poppack::python

NB_MODULE(_native, module) {
  using namespace poppack::python;
  // Objects that a program keeps until it exits are no leak.
  nb::set_leak_warnings(false);
  nb::register_exception_translator(translateError);
  poppack::setLogCallback(logToPython);
  module.attr("version") = poppack::libraryVersion();
  bindMemory(module);
  bindReading(module);
  bindWriting(module);
  bindCache(module);
}
