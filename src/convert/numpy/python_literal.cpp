#include "convert/numpy/python_literal.hpp"

#include <algorithm>
#include <charconv>
#include <span>

#include "convert/common/messages.hpp"

namespace poppack::convert {
namespace {

using LiteralType = PythonLiteral::Type;

class LiteralParser {
 public:
  explicit LiteralParser(std::string_view text) : rest_(text) {}

  PythonLiteral whole() {
    PythonLiteral literal = value(0);
    skipSpace();
    if (!rest_.empty()) refuse("nothing more");
    return literal;
  }

 private:
  PythonLiteral value(int depth) {
    constexpr int kDeepest = 64;
    if (depth > kDeepest)
      fail(ErrorCode::LimitExceeded, "it is nested more than {} deep", kDeepest);
    if (take("(")) return collection(LiteralType::Tuple, ")", depth);
    if (take("[")) return collection(LiteralType::List, "]", depth);
    if (take("{")) return collection(LiteralType::Dict, "}", depth);
    for (const char* word : {"True", "False", "None"}) {
      if (take(word)) return {LiteralType::Word, word};
    }
    // Python 2 wrote u'name' and 3L.
    if (rest_.starts_with("u'") || rest_.starts_with("u\"")) rest_.remove_prefix(1);
    if (rest_.starts_with('\'') || rest_.starts_with('"')) return string();
    const std::size_t digits = std::min(rest_.find_first_not_of("0123456789"), rest_.size());
    if (digits == 0) refuse("a value");
    PythonLiteral number = token(LiteralType::Number, digits);
    take("L");
    return number;
  }

  PythonLiteral string() {
    std::size_t end = 1;
    while (end < rest_.size() && rest_[end] != rest_[0] && rest_[end] != '\n') {
      end += rest_[end] == '\\' ? 2U : 1U;
    }
    if (end >= rest_.size() || rest_[end] == '\n') refuse("a string that ends");
    return token(LiteralType::String, end + 1);
  }

  PythonLiteral collection(LiteralType type, std::string_view closer, int depth) {
    PythonLiteral all{type};
    while (!take(closer)) {
      all.items.push_back(value(depth + 1));
      if (type == LiteralType::Dict) {
        if (!take(":")) refuse("a colon");
        all.items.push_back(value(depth + 1));
      }
      if (take(",")) continue;
      if (!take(closer)) refuse(fmt::format("a comma or {}", closer));
      break;
    }
    return all;
  }

  PythonLiteral token(LiteralType type, std::size_t size) {
    PythonLiteral literal{type, std::string(rest_.substr(0, size))};
    rest_.remove_prefix(size);
    return literal;
  }

  void skipSpace() {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
  }

  bool take(std::string_view expected) {
    skipSpace();
    if (!rest_.starts_with(expected)) return false;
    rest_.remove_prefix(expected.size());
    return true;
  }

  [[noreturn]] void refuse(std::string_view expected) const {
    fail(ErrorCode::Corrupt, "expected {} at {}", expected,
         rest_.empty() ? "its end" : quote(rest_.substr(0, 20)));
  }

  std::string_view rest_;
};

}  // namespace

PythonLiteral PythonLiteral::parse(std::string_view text) { return LiteralParser(text).whole(); }

std::string_view PythonLiteral::unquoted() const {
  if (type != Type::String) return {};
  return std::string_view(spelling).substr(1, spelling.size() - 2);
}

std::vector<std::uint64_t> PythonLiteral::toShape() const {
  const bool isSequence = type == Type::Tuple || type == Type::List;
  std::vector<std::uint64_t> shape;
  for (const PythonLiteral& item : isSequence ? std::span(items) : std::span(this, 1)) {
    const std::string& digits = item.spelling;
    if (std::from_chars(digits.data(), digits.data() + digits.size(), shape.emplace_back()).ec !=
        std::errc()) {
      fail(ErrorCode::Corrupt, "the shape {} is not made of 64-bit numbers", quote(toString()));
    }
  }
  return shape;
}

std::string PythonLiteral::toString() const {
  if (!spelling.empty()) return spelling;
  std::string inside;
  for (std::size_t i = 0; i < items.size(); ++i) {
    if (i != 0) inside += type == Type::Dict && i % 2 == 1 ? ": " : ", ";
    inside += items[i].toString();
  }
  if (type == Type::Tuple) return fmt::format("({}{})", inside, items.size() == 1 ? "," : "");
  return type == Type::List ? fmt::format("[{}]", inside) : fmt::format("{{{}}}", inside);
}

}  // namespace poppack::convert
