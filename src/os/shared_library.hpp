#pragma once

#include "poppack/export.hpp"

namespace poppack::os {

/// A library that is loaded at run time. It is never unloaded, since a thread may be using it as
/// the program exits. Failures are Error(Unsupported), with the loader's words.
class POPPACK_API SharedLibrary {
 public:
  explicit SharedLibrary(const char* name);

  template <typename Function>
  Function* function(const char* name) const {
    return reinterpret_cast<Function*>(symbol(name));
  }

 private:
  void* symbol(const char* name) const;

  void* handle_;
};

}  // namespace poppack::os
