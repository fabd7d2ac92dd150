#include "c_source/directives.hpp"

#include <algorithm>
#include <utility>

#include "c_source/uncacheable.hpp"

namespace poppack::c_source {
namespace {

// What NVIDIA's headers write for __has_include.
constexpr std::string_view kCcclHasInclude = "_CCCL_HAS_INCLUDE";

bool isWordCharacter(char c) {
  return c == '_' || (c >= '0' && c <= '9') || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

bool isBlank(char c) { return c == ' ' || c == '\t' || c == '\f' || c == '\v' || c == '\0'; }
bool isLineEnd(char c) { return c == '\n' || c == '\r'; }

// The first two phases of translation. Whether trigraphs count depends on the compiler.
std::string spliceLines(std::string_view text, bool trigraphs) {
  std::string out;
  out.reserve(text.size());
  for (std::size_t at = 0; at < text.size();) {
    if (!trigraphs && text[at] != '\\') {
      const std::string_view plain = text.substr(at, text.find('\\', at) - at);
      out += plain;
      at += plain.size();
      continue;
    }
    char c = text[at++];
    if (trigraphs && c == '?' && at + 1 < text.size() && text[at] == '?') {
      const std::size_t which = std::string_view("=/'()!<>-").find(text[at + 1]);
      if (which != std::string_view::npos) {
        c = "#\\^[]|{}~"[which];
        at += 2;
      }
    }
    std::size_t end = at;
    while (c == '\\' && end < text.size() && isBlank(text[end])) ++end;
    if (c == '\\' && end < text.size() && isLineEnd(text[end])) {
      const bool pair =
          end + 1 < text.size() && isLineEnd(text[end + 1]) && text[end + 1] != text[end];
      at = end + (pair ? 2 : 1);
    } else {
      out += c;
    }
  }
  return out;
}

// Takes any "# include" outside a comment or a literal for a directive, first on its line or not.
class DirectiveScanner {
 public:
  DirectiveScanner(std::string_view text, bool isCpp, Directives& found)
      : rest_(text), isCpp_(isCpp), found_(found) {}

  void run() {
    for (skipSpace(); !rest_.empty(); skipSpace()) {
      if (take("#") || take("%:")) {
        skipSpace();
        onDirective(word());
      } else if (rest_.front() == '"' || rest_.front() == '\'') {
        onLiteral(literal());
      } else if (isWordCharacter(rest_.front())) {
        const std::string_view name = word();
        if (isCpp_) skipRestOfCppLiteral(name);
        onWord(name);
      } else {
        rest_.remove_prefix(1);
      }
    }
  }

 private:
  bool take(std::string_view prefix) {
    if (rest_.empty() || rest_.front() != prefix.front() || !rest_.starts_with(prefix))
      return false;
    rest_.remove_prefix(prefix.size());
    return true;
  }

  std::string_view takeUpTo(std::size_t end) {
    const std::string_view taken = rest_.substr(0, end);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  // Stops at the end of a line.
  void skipSpace() {
    while (!rest_.empty()) {
      if (take("/*")) {
        takeUpTo(rest_.find("*/"));
        take("*/");
      } else if (take("//")) {
        takeUpTo(static_cast<std::size_t>(std::ranges::find_if(rest_, isLineEnd) - rest_.begin()));
      } else if (isBlank(rest_.front())) {
        rest_.remove_prefix(1);
      } else {
        return;
      }
    }
  }

  std::string_view word() {
    return takeUpTo(
        static_cast<std::size_t>(std::ranges::find_if_not(rest_, isWordCharacter) - rest_.begin()));
  }

  // One that is not closed, as with an apostrophe in prose, ends with its line.
  std::string_view literal() {
    std::size_t end = 1;
    while (end < rest_.size() && rest_[end] != rest_.front() && !isLineEnd(rest_[end])) {
      end += rest_[end] == '\\' ? 2U : 1U;
    }
    return takeUpTo(end + 1);
  }

  // A number may have apostrophes, and a raw string anything.
  void skipRestOfCppLiteral(std::string_view start) {
    const bool isNumber = start.front() >= '0' && start.front() <= '9';
    while (isNumber && rest_.size() > 1 && isWordCharacter(rest_[1]) && take("'")) word();
    const bool isRaw =
        start == "R" || start == "LR" || start == "uR" || start == "UR" || start == "u8R";
    if (!isRaw || !take("\"")) return;
    const std::string closing = ')' + std::string(takeUpTo(rest_.find('('))) + '"';
    onLiteral(takeUpTo(rest_.find(closing)));
    take(closing);
  }

  void header(std::string_view after) {
    skipSpace();
    const char closing = take("\"") ? '"' : take("<") ? '>' : '\0';
    const std::size_t end = rest_.find_first_of(std::string{closing, '\r', '\n'});
    if (closing == '\0' || end == std::string_view::npos || rest_[end] != closing) {
      throw Uncacheable("a macro names the file after " + std::string(after));
    }
    found_.headers.emplace(takeUpTo(end));
    rest_.remove_prefix(1);
  }

  void onDirective(std::string_view name) {
    skipSpace();
    if (name == "include" && rest_.starts_with("__THRUST_")) {
      found_.folders.insert("thrust/system");  // Thrust chooses its back end with these macros.
    } else if (name == "include" && take("THRUST_MR_STD_MR_HEADER")) {
      found_.headers.insert({"memory_resource", "experimental/memory_resource"});
    } else if (name == "define" && rest_.starts_with(std::string(kCcclHasInclude) + '(')) {
      takeUpTo(rest_.find_first_of("\r\n"));
    } else if (name == "include" || name == "include_next" || name == "import" || name == "embed") {
      header('#' + std::string(name));
    } else if (name == "error" || name == "warning") {
      // Its text is free, so that "/*" in it starts no comment.
      const std::string_view line = takeUpTo(rest_.find_first_of("\r\n"));
      DirectiveScanner(line, isCpp_, found_).run();
    } else {
      onWord(name);
    }
  }

  void onWord(std::string_view name) {
    const std::string_view before = std::exchange(lastWord_, name);
    if (!name.starts_with('_')) return;
    if (name == "__has_include" || name == "__has_include_next" || name == "__has_embed" ||
        name == kCcclHasInclude) {
      if (before == "defined" || before == "ifdef" || before == "ifndef" || before == "define")
        return;
      skipSpace();
      if (!take("(")) throw Uncacheable("a macro stands for " + std::string(name));
      header(name);
    } else if (name == "__DATE__" || name == "__TIME__" || name == "__TIMESTAMP__") {
      throw Uncacheable("the code uses " + std::string(name));
    } else if (name == "__FILE__" || name == "__FILE_NAME__" || name == "__BASE_FILE__" ||
               name.starts_with("__builtin_FILE")) {
      found_.usesFileName = true;
    }
  }

  static void onLiteral(std::string_view text) {
    for (const std::string_view directive : {".incbin", ".include"}) {
      if (text.find(directive) == std::string_view::npos) continue;
      throw Uncacheable("the code may have the assembler read a file, with " +
                        std::string(directive));
    }
  }

  std::string_view rest_;
  std::string_view lastWord_;
  bool isCpp_;
  Directives& found_;
};

}  // namespace

Directives scanDirectives(std::string_view text) {
  Directives found;
  const auto isDigit = [](char c) { return c >= '0' && c <= '9'; };
  for (const bool trigraphs : {false, true}) {
    if (trigraphs && text.find("??") == std::string_view::npos) break;
    const std::string spliced = spliceLines(text, trigraphs);
    DirectiveScanner(spliced, false, found).run();
    bool differsAsCpp = spliced.find("R\"") != std::string::npos;
    for (std::size_t at = 0;
         !differsAsCpp && (at = spliced.find('\'', at + 1)) != std::string::npos;) {
      std::size_t start = at;
      while (start != 0 && isWordCharacter(spliced[start - 1])) --start;
      differsAsCpp = isDigit(spliced[start]);
    }
    if (differsAsCpp) DirectiveScanner(spliced, true, found).run();
  }
  return found;
}

}  // namespace poppack::c_source
