#include "remote/http/address.hpp"

#include "os/process/environment.hpp"
#include "remote/auth/providers.hpp"
#include "remote/url/url.hpp"

namespace poppack::remote::detail {

void Address::setCredentials(CredentialProvider chosen, KeptCredentials builtIn) {
  if (!chosen) chosen = headersOfEnvironment(origin);
  credentials.links = {keep(std::move(chosen)), std::move(builtIn)};
}

Address httpAddress(std::string_view url) {
  Url parsed(url);
  Address address{{},
                  parsed.origin(),
                  parsed.part(CURLUPART_USER, CURLU_URLDECODE),
                  parsed.part(CURLUPART_PASSWORD, CURLU_URLDECODE)};
  for (const CURLUPart part : {CURLUPART_USER, CURLUPART_PASSWORD, CURLUPART_FRAGMENT}) {
    parsed.set(part, nullptr);
  }
  address.url = parsed.text();
  address.caFile = os::firstVariable({"CURL_CA_BUNDLE", "SSL_CERT_FILE"});
  return address;
}

}  // namespace poppack::remote::detail
