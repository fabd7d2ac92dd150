#include "remote/auth/providers.hpp"

#include <algorithm>
#include <array>
#include <sstream>

#include "os/files/file.hpp"
#include "os/files/paths.hpp"
#include "os/process/environment.hpp"
#include "remote/common/failure.hpp"
#include "remote/url/url.hpp"
#include "support/fail.hpp"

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

std::map<std::string, std::string> headersIn(const std::string& text, const std::string& origin) {
  std::map<std::string, std::string> headers;
  std::istringstream lines(text);
  int number = 0;
  for (std::string spaced; std::getline(lines, spaced);) {
    ++number;
    const std::string_view line = trimmed(spaced);
    if (line.empty() || line.starts_with('#')) continue;
    const std::size_t blank = line.find_first_of(" \t");
    const std::size_t colon = line.find(':', blank);
    if (colon == line.npos || !schemeOf(line).starts_with("http")) {
      refuse(fmt::format("line {} is not like https://HOST Name: value", number));
    }
    const Url server(line.substr(0, blank));
    if (server.part(CURLUPART_PATH) != "/") {
      refuse(fmt::format("line {} has a path, but a header goes to a whole server", number));
    }
    if (server.origin() != origin) continue;
    headers[std::string(trimmed(line.substr(blank, colon - blank)))] =
        trimmed(line.substr(colon + 1));
  }
  return headers;
}

}  // namespace

bool hasControlCharacter(std::string_view text) {
  return std::ranges::any_of(text, [](unsigned char c) { return c < ' '; });
}

std::optional<std::string> readSecrets(const std::filesystem::path& path) {
  if (!os::exists(path)) return std::nullopt;
  return poppack::detail::withContext(quote(path.native()), [&] {
    std::string text((1 << 20) + 1, '\0');
    text.resize(os::File::open(path, os::kRead).read(text));
    if (text.size() > 1 << 20) refuse("it is over 1 MiB");
    if (text.find('\0') != text.npos) refuse("it is not text in UTF-8");
    return text.substr(text.starts_with("\xEF\xBB\xBF") ? 3 : 0);
  });
}

CredentialProvider headersOfEnvironment(const std::string& origin) {
  const std::string named = os::firstVariable({"POPPACK_REMOTE_HEADERS"});
  if (named.empty()) return nullptr;
  return [path = os::absolutePath(named), origin](bool /*refused*/) {
    return poppack::detail::withContext("POPPACK_REMOTE_HEADERS", [&] {
      // The value is not shown, since it may be a header that was put there by mistake.
      const std::optional<std::string> text = os::statusOf(path) ? readSecrets(path) : std::nullopt;
      if (!text) refuse("it must be the path of a file of headers, and there is no such file");
      // So that a token that is rotated in the file is picked up before it is refused.
      const auto expires = std::chrono::system_clock::now() + std::chrono::minutes(2);
      return Credentials{.headers = headersIn(*text, origin), .expires = expires};
    });
  };
}

CredentialProvider checkedAndJoined(CredentialProvider first, CredentialProvider second) {
  if (!first) std::swap(first, second);
  if (!first) return nullptr;
  return [first, second](bool refused) {
    Credentials all = first(refused);
    const auto has = [&](const std::string& name) {
      return std::ranges::any_of(
          all.headers, [&](const auto& one) { return lowerCase(one.first) == lowerCase(name); });
    };
    if (second && all.accessKeyId.empty() && all.secretAccessKey.empty()) {
      Credentials more = second(refused);
      std::erase_if(more.headers, [&](const auto& one) { return has(one.first); });
      more.headers.merge(all.headers);
      if (all.expires) more.expires = std::min(*all.expires, more.expires.value_or(*all.expires));
      all = std::move(more);
    }
    checkCredentials(all);
    return all;
  };
}

}  // namespace poppack::remote::detail
