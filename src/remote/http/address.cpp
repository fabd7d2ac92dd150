#include "remote/http/address.hpp"

#include "os/environment.hpp"
#include "remote/url/url.hpp"

namespace poppack::remote::detail {

Address httpAddress(std::string_view text) {
  Url url(text);
  Address address{{},
                  url.origin(),
                  url.part(CURLUPART_USER, CURLU_URLDECODE),
                  url.part(CURLUPART_PASSWORD, CURLU_URLDECODE)};
  for (const CURLUPart part : {CURLUPART_USER, CURLUPART_PASSWORD, CURLUPART_FRAGMENT}) {
    url.set(part, nullptr);
  }
  address.url = url.text();
  address.caFile = os::firstVariable({"CURL_CA_BUNDLE", "SSL_CERT_FILE"});
  return address;
}

}  // namespace poppack::remote::detail
