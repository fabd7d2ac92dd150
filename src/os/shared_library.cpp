#include "os/shared_library.hpp"

#include <dlfcn.h>

#include "base/fail.hpp"

namespace poppack::os {
namespace {

void* orFailAsLoaderSays(void* result) {
  if (result != nullptr) return result;
  const char* cause = ::dlerror();
  detail::fail(ErrorCode::Unsupported, detail::printable(cause != nullptr ? cause : "not found"));
}

}  // namespace

SharedLibrary::SharedLibrary(const char* name)
    : handle_(orFailAsLoaderSays(::dlopen(name, RTLD_LAZY | RTLD_LOCAL))) {}

void* SharedLibrary::symbol(const char* name) const {
  return orFailAsLoaderSays(::dlsym(handle_, name));
}

}  // namespace poppack::os
