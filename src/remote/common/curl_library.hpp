#pragma once

#include <curl/curl.h>

#include "os/programs/shared_library.hpp"

namespace poppack::remote::detail {

/// The portable wheel brings its own libcurl, under a name that no other code will ask for.
inline constexpr bool kIsCurlBundled = POPPACK_BUNDLED_CURL == 1;

/// libcurl brings some thirty libraries, which take longer to load than a tool takes to run. So it
/// is loaded with the first URL, and not with every program that links the cache.
class CurlLibrary {
 public:
  /// Throws Error(Unsupported) if it is not installed.
  static const CurlLibrary& get();

 private:
  CurlLibrary();

  os::SharedLibrary library_{kIsCurlBundled ? "libpoppack_curl.so" : "libcurl.so.4"};

 public:
  /// The system's certificates, since a bundled libcurl cannot know where this distribution has
  /// them.
  const char* bundledCaFile = nullptr;

// NOLINTBEGIN(bugprone-macro-parentheses)
#define POPPACK_CURL_FUNCTION(name) \
  decltype(&::curl_##name) name = library_.function<decltype(::curl_##name)>("curl_" #name)
  // NOLINTEND(bugprone-macro-parentheses)
  POPPACK_CURL_FUNCTION(easy_cleanup);
  POPPACK_CURL_FUNCTION(easy_escape);
  POPPACK_CURL_FUNCTION(easy_getinfo);
  POPPACK_CURL_FUNCTION(easy_header);
  POPPACK_CURL_FUNCTION(easy_init);
  POPPACK_CURL_FUNCTION(easy_perform);
  POPPACK_CURL_FUNCTION(easy_recv);
  POPPACK_CURL_FUNCTION(easy_send);
  POPPACK_CURL_FUNCTION(easy_setopt);
  POPPACK_CURL_FUNCTION(easy_strerror);
  POPPACK_CURL_FUNCTION(free);
  POPPACK_CURL_FUNCTION(getdate);
  POPPACK_CURL_FUNCTION(global_init);
  POPPACK_CURL_FUNCTION(multi_add_handle);
  POPPACK_CURL_FUNCTION(multi_cleanup);
  POPPACK_CURL_FUNCTION(multi_info_read);
  POPPACK_CURL_FUNCTION(multi_init);
  POPPACK_CURL_FUNCTION(multi_perform);
  POPPACK_CURL_FUNCTION(multi_poll);
  POPPACK_CURL_FUNCTION(multi_remove_handle);
  POPPACK_CURL_FUNCTION(multi_setopt);
  POPPACK_CURL_FUNCTION(multi_strerror);
  POPPACK_CURL_FUNCTION(slist_append);
  POPPACK_CURL_FUNCTION(slist_free_all);
  POPPACK_CURL_FUNCTION(url);
  POPPACK_CURL_FUNCTION(url_cleanup);
  POPPACK_CURL_FUNCTION(url_get);
  POPPACK_CURL_FUNCTION(url_set);
  POPPACK_CURL_FUNCTION(url_strerror);
#undef POPPACK_CURL_FUNCTION
};

inline const CurlLibrary& curl() { return CurlLibrary::get(); }

}  // namespace poppack::remote::detail
