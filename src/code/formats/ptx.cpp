#include <algorithm>

#include "code/formats/formats.hpp"
#include "support/bytes.hpp"
#include "support/fail.hpp"

namespace poppack::code::detail {
namespace {

bool isInPtxWord(char c) {
  return (c >= '0' && c <= '9') || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' ||
         c == '$' || c == '%' || c == '.';
}

// Cuts text into words and single marks, and leaves out comments and strings.
class PtxTokens {
 public:
  // A driver stops at a zero too.
  explicit PtxTokens(std::string_view text) : rest_(text.substr(0, text.find('\0'))) {
    if (rest_.starts_with("\xEF\xBB\xBF")) rest_.remove_prefix(3);
  }

  // Empty at the end.
  std::string_view next() {
    while (skip("//", "\n") || skip("/*", "*/") || skip("\"", "\"") || skipBlank()) {
    }
    const auto length = std::ranges::find_if_not(rest_, isInPtxWord) - rest_.begin();
    const std::string_view token = rest_.substr(0, std::max<std::size_t>(length, 1));
    rest_.remove_prefix(token.size());
    return token;
  }

 private:
  bool skip(std::string_view opening, std::string_view closing) {
    if (!rest_.starts_with(opening)) return false;
    const std::size_t end = rest_.find(closing, opening.size());
    rest_.remove_prefix(end == std::string_view::npos ? rest_.size() : end + closing.size());
    return true;
  }

  bool skipBlank() {
    if (rest_.empty() || static_cast<unsigned char>(rest_.front()) > ' ') return false;
    rest_.remove_prefix(1);
    return true;
  }

  std::string_view rest_;
};

// Takes the directives that every module starts with.
std::optional<Description> takePtxHeader(PtxTokens& tokens) {
  if (tokens.next() != ".version") return std::nullopt;
  const std::string_view version = tokens.next();
  if (version.size() < 3 || version.size() > 8 || tokens.next() != ".target") return std::nullopt;
  do {
    const std::string_view term = tokens.next();
    if ((term.starts_with("sm_") || term.starts_with("compute_")) && term.size() <= 16) {
      const std::string arch = "compute" + std::string(term.substr(term.find('_')));
      return Description{"ptx", targetFor("cuda", arch), std::string(version)};
    }
  } while (tokens.next() == ",");
  poppack::detail::fail(ErrorCode::Corrupt, "the PTX names no architecture in its .target");
}

}  // namespace

std::optional<Description> describePtx(const Region& code, Budget& budget) {
  const std::string start = code.start(64 * poppack::detail::kKiB);
  if (PtxTokens(start).next() != ".version") return std::nullopt;
  const std::string text = code.start(code.size());
  PtxTokens tokens(text);
  std::optional<Description> ptx = takePtxHeader(tokens);
  for (std::string_view token; ptx && !(token = tokens.next()).empty();) {
    if (token == ".entry") ptx->entryPoints.push_back(budget.keep(tokens.next()));
  }
  return ptx;
}

}  // namespace poppack::code::detail
