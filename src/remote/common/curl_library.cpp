#include "remote/common/curl_library.hpp"

#include "os/process/fork_safe.hpp"
#include "support/fail.hpp"

namespace poppack::remote::detail {

CurlLibrary::CurlLibrary() {
  const CURLcode code = global_init(CURL_GLOBAL_DEFAULT);
  if (code != CURLE_OK) throw Error(ErrorCode::Unsupported, easy_strerror(code));
}

const CurlLibrary& CurlLibrary::get() {
  // Never destroyed, since a thread may be using it as the program exits.
  static const auto& library = *new os::Lazy<CurlLibrary>();
  return library.get([] {
    return poppack::detail::withContext("URLs need libcurl 7.87 or later",
                                        [] { return CurlLibrary(); });
  });
}

}  // namespace poppack::remote::detail
