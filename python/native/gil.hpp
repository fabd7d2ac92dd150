#pragma once

#include <nanobind/nanobind.h>

#include <memory>

#include "support/call_context.hpp"

// The GIL, for threads that may outlive the interpreter. Python ends a daemon thread that asks for
// it during exit with pthread_exit(), and unwinding C++ like that aborts the process. So such a
// thread sleeps instead, until the process is gone.
namespace poppack::python {

namespace nb = nanobind;

/// Call once, before the rest is used.
void watchForExit();

/// Stops that unwinding, from within the scope that has one.
struct SleepAtExit {
  ~SleepAtExit();
};

/// Takes the GIL for its scope, on any thread.
class HeldGil {
 public:
  HeldGil();
  HeldGil(const HeldGil&) = delete;
  HeldGil& operator=(const HeldGil&) = delete;
  ~HeldGil();

 private:
  PyGILState_STATE before_;
};

/// Lets go of the GIL for its scope.
class ReleasedGil {
 public:
  ReleasedGil() : thread_(PyEval_SaveThread()) {}
  ReleasedGil(const ReleasedGil&) = delete;
  ReleasedGil& operator=(const ReleasedGil&) = delete;
  ~ReleasedGil();

 private:
  PyThreadState* thread_;
};

/// While it lives, the library's calls on this thread run Python's signal handlers now and then,
/// and stop with what those raise. It needs no GIL.
class SignalScope {
 public:
  SignalScope();

  /// Also throws what a handler raised too late to stop `work`, so that no Ctrl-C is lost.
  template <typename Work>
  auto run(const Work& work) const {
    if constexpr (std::is_void_v<std::invoke_result_t<Work>>) {
      work();
      detail::throwIfStopped();
    } else {
      auto result = work();
      detail::throwIfStopped();
      return result;
    }
  }

 private:
  // Python code within another call, such as a compile, handles its own exceptions.
  detail::ContextOverride apart_{detail::CallContext()};
  CallScope scope_;
};

template <typename Work>
auto withoutGil(const Work& work) {
  const ReleasedGil released;
  return SignalScope().run(work);
}

/// Calls Python code, which may lose the GIL. No object is dropped without the GIL if it never
/// returns.
nb::object callBack(nb::handle function, const nb::tuple& arguments = nb::tuple(),
                    nb::handle keywords = {});

/// A Python object that may be copied and dropped on any thread, without the GIL.
std::shared_ptr<nb::object> share(nb::object object);

/// A module or a class whose functions each have a SleepAtExit: any Python code may lose the GIL.
template <typename Scope>
struct Guarded {
  Scope scope;

  template <typename Function, typename... Extras>
  Guarded& def(const char* name, Function function, const Extras&... extras) {
    scope.def(name, function, extras..., nb::call_guard<SleepAtExit>());
    return *this;
  }
};

template <typename Scope>
Guarded<Scope> guarded(Scope scope) {
  return {std::move(scope)};
}

}  // namespace poppack::python
