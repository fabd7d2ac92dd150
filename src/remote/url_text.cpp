// URLs as text, well formed or not.

#include "poppack/remote.hpp"

namespace poppack::remote {

bool isUrl(std::string_view text) noexcept {
  const std::size_t end =
      text.find_first_not_of("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789+");
  return end != 0 && end != text.npos && text.substr(end).starts_with("://");
}

std::string withoutSecrets(std::string_view text) {
  if (!isUrl(text)) return std::string(text);
  const std::string scheme(text.substr(0, text.find("://") + 3));
  std::string_view rest = text.substr(scheme.size());
  const std::string_view authority = rest.substr(0, rest.find_first_of("/?#"));
  // A password may hold an unescaped "/" or "?", and then there is no telling where it ends.
  if (authority.find_first_of(":@") != authority.npos &&
      rest.find('@', authority.size()) != rest.npos) {
    return scheme + "...";
  }
  rest.remove_prefix(authority.rfind('@') + 1);
  const std::size_t query = rest.find_first_of("?#");
  return scheme + std::string(rest.substr(0, query)) + (query == rest.npos ? "" : "?...");
}

}  // namespace poppack::remote
