#include <algorithm>
#include <cstring>

#include "code/formats/formats.hpp"
#include "os/memory.hpp"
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
  // A driver stops at a zero too. `text` must outlive this.
  explicit PtxTokens(const char* text) : rest_(text) {
    if (rest_.starts_with("\xEF\xBB\xBF")) rest_.remove_prefix(3);
  }

  // Empty at the end.
  std::string_view next() {
    while (skipRemark() || skipBlank()) {
    }
    const auto length = std::ranges::find_if_not(rest_, isInPtxWord) - rest_.begin();
    const std::string_view token = rest_.substr(0, std::max<std::size_t>(length, 1));
    rest_.remove_prefix(token.size());
    return token;
  }

  // Goes past the "}" that matches the last "{", and gives where that ends. Nearly all of a module
  // is within braces, and this is many times faster than next().
  const char* skipBlock() {
    for (std::size_t depth = 1; depth != 0 && !rest_.empty();) {
      rest_.remove_prefix(std::strcspn(rest_.data(), "{}/\""));
      if (rest_.empty() || skipRemark()) continue;
      if (rest_.front() == '{') ++depth;
      if (rest_.front() == '}') --depth;
      rest_.remove_prefix(1);
    }
    return rest_.data();
  }

 private:
  bool skipRemark() { return skip("//", "\n") || skip("/*", "*/") || skip("\"", "\""); }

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

// Without what changes with the rest of the module: the function's number, which is in its labels,
// and its symbol, which may hold an id of the build.
std::string stablePartOf(std::string text, std::string_view symbol) {
  for (const std::string_view mark :
       {symbol, std::string_view("$L__BB"), std::string_view("__local_depot")}) {
    if (!mark.starts_with('_') && !mark.starts_with('$')) continue;  // A plain name has no id.
    std::string kept;
    std::size_t from = 0;
    // The time of find() can be the product of the two lengths.
    while (const void* found = os::findBytes(Bytes(text).subspan(from), mark)) {
      const std::size_t at = static_cast<const char*>(found) - text.data();
      kept.append(text, from, at - from).append(1, '\0');
      from = std::min(text.find_first_not_of("0123456789", at + mark.size()), text.size());
    }
    text = std::move(kept.append(text, from));
  }
  return text;
}

void takePtxKernels(PtxTokens& tokens, Description& ptx, Job& job) {
  const char* start = nullptr;  // Of the kernel whose body may come next.
  for (std::string_view token; !(token = tokens.next()).empty();) {
    if (token == ".entry") {
      start = token.data();
      job.addKernel(ptx, tokens.next());
    } else if (token == ".func" || token == ".section" || token == "=") {
      start = nullptr;
    } else if (token == "{") {
      const char* end = tokens.skipBlock();
      if (start == nullptr) continue;
      Kernel& kernel = ptx.kernels.back();
      kernel.size = end - start;
      if (job.withDigests) job.digest(kernel, regionOf(stablePartOf({start, end}, kernel.name)));
      start = nullptr;
    }
  }
  // The others are only declared.
  if (job.measures()) std::erase_if(ptx.kernels, [](const Kernel& one) { return one.size == 0; });
}

}  // namespace

std::optional<Description> describePtx(const Region& code, Job& job) {
  const std::string start = code.start(64 * poppack::detail::kKiB);
  if (PtxTokens(start.c_str()).next() != ".version") return std::nullopt;
  return describePtxText(code.start(code.size()).c_str(), job);
}

std::optional<Description> describePtxText(const char* text, Job& job) {
  PtxTokens tokens(text);
  std::optional<Description> ptx = takePtxHeader(tokens);
  if (ptx) takePtxKernels(tokens, *ptx, job);
  return ptx;
}

}  // namespace poppack::code::detail
