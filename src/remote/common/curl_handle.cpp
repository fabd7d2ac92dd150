#include "remote/common/curl_handle.hpp"

#include "os/files/readiness.hpp"

namespace poppack::remote::detail {
namespace {

int prepareSocket(void* /*unused*/, curl_socket_t socket, curlsocktype /*purpose*/) noexcept {
  os::closeOnExec(socket);
  // Otherwise megabytes would wait in the socket, and a slow link would look like a silent one.
  os::limitUnsentBytes(socket);
  return CURL_SOCKOPT_OK;
}

}  // namespace

CurlHandle::CurlHandle(const std::string& url, const std::string& caFile, SystemCertificates system)
    : handle_(curl().easy_init(), curl().easy_cleanup) {
  if (!handle_) throw std::bad_alloc();
  set(CURLOPT_URL, url.c_str());
  set(CURLOPT_PROTOCOLS_STR, "http,https");
  set(CURLOPT_NOSIGNAL, 1L);
  set(CURLOPT_ERRORBUFFER, details_.data());
  set(CURLOPT_SOCKOPTFUNCTION, prepareSocket);
  const bool hasBoth = info<const char*>(CURLINFO_CAINFO) != nullptr &&
                       info<const char*>(CURLINFO_CAPATH) != nullptr;
  const bool namesFile = !caFile.empty() || kIsCurlBundled;
  if (namesFile) set(CURLOPT_CAINFO, caFile.empty() ? curl().bundledCaFile : caFile.c_str());
  if (namesFile || (hasBoth && system == SystemCertificates::Bundle)) {
    (curl().easy_setopt)(get(), CURLOPT_CAPATH, nullptr);  // Some TLS libraries have no folder.
  } else if (hasBoth && system == SystemCertificates::Folder) {
    set(CURLOPT_CAINFO, nullptr);
  }
}

Error CurlHandle::failure(const std::string& subject, CURLcode code) const {
  const int errorNumber = static_cast<int>(info<long>(CURLINFO_OS_ERRNO));
  std::string cause = curl().easy_strerror(code);
  // Other details can quote a proxy's password.
  if (code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE) {
    cause = "TLS: " + quote(details_.data());
  } else if (errorNumber != 0) {
    cause += ": " + std::generic_category().message(errorNumber);
  }
  return ioError(subject + ": " + cause, errorNumber);
}

}  // namespace poppack::remote::detail
