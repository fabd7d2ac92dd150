#include "gil.hpp"

#include <atomic>
#include <chrono>
#include <thread>

namespace poppack::python {
namespace {

// The one that may go on using Python while it is taken down.
std::atomic<std::thread::id> exitingThread;

void sleepIfOutlived() {
  if (Py_IsInitialized() != 0) return;
  const std::thread::id exiting = exitingThread;
  if (exiting == std::thread::id() || exiting == std::this_thread::get_id()) return;
  while (true) std::this_thread::sleep_for(std::chrono::hours(1));
}

// Not inlined: a noexcept function may terminate without running its guards.
[[gnu::noinline]] PyGILState_STATE takeGil() {
  sleepIfOutlived();
  const SleepAtExit guard;
  return PyGILState_Ensure();
}

[[gnu::noinline]] void takeGilBack(PyThreadState* thread) {
  sleepIfOutlived();
  const SleepAtExit guard;
  PyEval_RestoreThread(thread);
}

// Dropping an object may close a file, and so let go of the GIL.
[[gnu::noinline]] void drop(nb::object* object) {
  const HeldGil gil;
  const nb::handle last = object->release();
  delete object;
  Py_XDECREF(last.ptr());
}

void runSignalHandlers() {
  // Taking the GIL from a busy thread costs its whole switch interval, 5 ms.
  using Clock = std::chrono::steady_clock;
  thread_local Clock::time_point due;
  if (Clock::now() < due) return;
  const HeldGil gil;
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
  due = Clock::now() + std::chrono::milliseconds(40);
}

}  // namespace

void watchForExit() {
  nb::module_::import_("atexit").attr("register")(
      nb::cpp_function([] { exitingThread = std::this_thread::get_id(); }));
}

SleepAtExit::~SleepAtExit() { sleepIfOutlived(); }

HeldGil::HeldGil() : before_(takeGil()) {}

HeldGil::~HeldGil() {
  sleepIfOutlived();
  PyGILState_Release(before_);
}

ReleasedGil::~ReleasedGil() { takeGilBack(thread_); }

nb::object callBack(nb::handle function, const nb::tuple& arguments, nb::handle keywords) {
  const SleepAtExit guard;
  PyObject* result = PyObject_Call(function.ptr(), arguments.ptr(), keywords.ptr());
  if (result == nullptr) throw nb::python_error();
  return nb::steal(result);
}

std::shared_ptr<nb::object> share(nb::object object) {
  return {new nb::object(std::move(object)), drop};
}

SignalScope::SignalScope()
    : scope_({.stop = [caller = std::this_thread::get_id()] {
        if (std::this_thread::get_id() == caller) runSignalHandlers();
        return false;
      }}) {}

}  // namespace poppack::python
