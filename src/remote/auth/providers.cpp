#include "remote/auth/providers.hpp"

#include <sstream>

#include "os/files/file.hpp"
#include "os/files/paths.hpp"
#include "os/process/environment.hpp"
#include "remote/common/failure.hpp"
#include "remote/url/url.hpp"
#include "support/fail.hpp"

namespace poppack::remote::detail {
namespace {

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

}  // namespace poppack::remote::detail
