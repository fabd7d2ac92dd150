#include "remote/curl_library.hpp"

#include <dlfcn.h>

#include "remote/failure.hpp"

namespace poppack::remote::detail {
namespace {

[[noreturn]] void failWithoutCurl(const char* cause) {
  throw Error(ErrorCode::Unsupported, fmt::format("URLs need libcurl 7.87 or later: {}", cause));
}

}  // namespace

// It stays loaded and set up, since a thread may be using it as the program exits.
CurlLibrary::CurlLibrary() : library_(::dlopen("libcurl.so.4", RTLD_LAZY | RTLD_LOCAL)) {
  const CURLcode code = global_init(CURL_GLOBAL_DEFAULT);
  if (code != CURLE_OK) failWithoutCurl(easy_strerror(code));
}

void* CurlLibrary::symbol(const char* name) const {
  void* found = library_ == nullptr ? nullptr : ::dlsym(library_, name);
  if (found == nullptr) failWithoutCurl(::dlerror());
  return found;
}

const CurlLibrary& CurlLibrary::get() {
  static const CurlLibrary kLibrary;
  return kLibrary;
}

}  // namespace poppack::remote::detail
