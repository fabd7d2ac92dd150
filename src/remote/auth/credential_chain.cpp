#include "remote/auth/credential_chain.hpp"

#include <algorithm>
#include <tuple>

#include "remote/common/failure.hpp"
#include "remote/url/url_text.hpp"

namespace poppack::remote::detail {
namespace {

// A bad name may be a secret in the wrong place, so it is not shown.
void checkHeader(const std::string& name, const std::string& value) {
  constexpr std::array kOurs{"host", "range", "content-length", "transfer-encoding",
                             "accept-encoding"};
  const std::string lower = lowerCase(name);
  if (name.empty() ||
      lower.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-_.") != lower.npos) {
    refuse("a header's name may hold only letters, digits and - _ .");
  }
  if (std::ranges::count(kOurs, lower) != 0) refuse("the header " + name + " is set by Poppack");
  if (hasControlCharacter(value) || trimmed(value).empty()) {
    refuse("the header " + name + " is empty, or holds a line break or another control character");
  }
}

void checkCredentials(const Credentials& credentials) {
  for (const auto& [name, value] : credentials.headers) checkHeader(name, value);
  if (credentials.accessKeyId.empty() != credentials.secretAccessKey.empty()) {
    refuse("credentials need both an access key id and a secret access key, or neither");
  }
  if (hasControlCharacter(credentials.accessKeyId + credentials.secretAccessKey +
                          credentials.sessionToken)) {
    refuse("the credentials hold a line break or another control character");
  }
}

auto secretsOf(auto& credentials) {
  return std::tie(credentials.accessKeyId, credentials.secretAccessKey, credentials.sessionToken);
}

}  // namespace

bool hasControlCharacter(std::string_view text) {
  return std::ranges::any_of(text, [](unsigned char c) { return c < ' '; });
}

KeptCredentials keep(CredentialProvider provider) {
  if (!provider) return nullptr;
  return std::make_shared<Renewable<Credentials>>([ask = std::move(provider)](bool refused) {
    Credentials answer = ask(refused);
    checkCredentials(answer);
    return answer;
  });
}

CredentialChain::Answer CredentialChain::ask(const Answer* refused) const {
  Answer answer;
  Credentials& joined = answer.joined;
  for (std::size_t i = 0; i < links.size() && joined.accessKeyId.empty(); ++i) {
    if (!links[i]) continue;
    const bool wasRefused = refused != nullptr && refused->parts[i];
    answer.parts[i] = wasRefused ? links[i]->replace(refused->parts[i]) : links[i]->get();
    secretsOf(joined) = secretsOf(*answer.parts[i]);
    for (const auto& header : answer.parts[i]->headers) {
      const auto hasItsName = [&](const auto& one) {
        return lowerCase(one.first) == lowerCase(header.first);
      };
      if (std::ranges::none_of(joined.headers, hasItsName)) joined.headers.insert(header);
    }
  }
  return answer;
}

bool CredentialChain::renew(const Answer& refused) const {
  const Credentials now = ask(&refused).joined;
  return now.headers != refused.joined.headers || secretsOf(now) != secretsOf(refused.joined);
}

}  // namespace poppack::remote::detail
