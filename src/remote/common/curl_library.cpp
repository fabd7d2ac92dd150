#include "remote/common/curl_library.hpp"

#include <algorithm>
#include <array>

#include "os/files/file_status.hpp"
#include "os/process/fork_safe.hpp"
#include "support/fail.hpp"

namespace poppack::remote::detail {

CurlLibrary::CurlLibrary() {
  const CURLcode code = global_init(CURL_GLOBAL_DEFAULT);
  if (code != CURLE_OK) throw Error(ErrorCode::Unsupported, easy_strerror(code));
  if (!kIsCurlBundled) return;
  // Debian, Red Hat, SUSE and Alpine.
  constexpr std::array kPlaces{"/etc/ssl/certs/ca-certificates.crt",
                               "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem",
                               "/etc/ssl/cert.pem"};
  const auto* found =
      std::ranges::find_if(kPlaces, [](const char* one) { return os::exists(one); });
  bundledCaFile = found == kPlaces.end() ? kPlaces.front() : *found;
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
