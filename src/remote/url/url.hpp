#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "remote/common/curl_library.hpp"
#include "remote/url/url_text.hpp"

namespace poppack::remote::detail {

/// A URL as libcurl reads it. Spaces and bytes beyond ASCII are taken as a browser takes them.
class Url {
 public:
  /// Throws Error(InvalidArgument), which does not quote it.
  explicit Url(std::string_view text);

  /// Empty if it has none. `flags` are curl_url_get's.
  std::string part(CURLUPart which, unsigned flags = 0) const;
  /// Null removes the part.
  void set(CURLUPart which, const char* value);

  /// For CURLOPT_CURLU. This Url must outlive the transfer.
  CURLU* handle() const noexcept { return handle_.get(); }

  std::string text() const { return part(CURLUPART_URL); }
  /// Its scheme, host and port: who may be shown its credentials.
  std::string origin() const;
  /// This URL with `more`, which is escaped already, as further levels of its path.
  std::string below(std::string_view more) const;

 private:
  std::unique_ptr<CURLU, void (*)(CURLU*)> handle_;
};

/// Throws Error(Io) unless `target` is over HTTPS, or both URLs are over plain HTTP.
void requireSafeRedirect(std::string_view from, std::string_view target);

/// `text` with all escaped but the characters that RFC 3986 leaves unreserved.
std::string escape(std::string_view text);
/// The same, but keeps the slashes.
std::string escapePath(std::string_view path);

}  // namespace poppack::remote::detail
