#include "poppack/attribute.hpp"

#include <fmt/ranges.h>

#include <array>
#include <charconv>
#include <functional>

#include "support/fail.hpp"

namespace poppack {
namespace {

using detail::join;

// The shortest digits that read back as the same number.
std::string shortest(std::floating_point auto number) {
  std::array<char, 32> digits{};
  std::string text(digits.data(), std::to_chars(digits.begin(), digits.end(), number).ptr);
  return text.find_first_not_of("-0123456789") == std::string::npos ? text + ".0" : text;
}

struct Describe {
  std::string operator()(std::monostate /*null*/) const { return "null"; }
  std::string operator()(bool truth) const { return truth ? "true" : "false"; }
  std::string operator()(std::int64_t number) const { return std::to_string(number); }
  std::string operator()(std::uint64_t number) const { return std::to_string(number) + 'u'; }
  std::string operator()(float number) const { return shortest(number) + 'f'; }
  std::string operator()(double number) const { return shortest(number); }
  std::string operator()(const std::string& text) const { return detail::quote(text); }
  std::string operator()(const Attribute::Blob& blob) const {
    const std::span digits(reinterpret_cast<const std::uint8_t*>(blob.data()), blob.size());
    return fmt::format("<{:02x}>", fmt::join(digits, ""));
  }
  std::string operator()(const Attribute::List& list) const {
    return fmt::format("[{}]", join(list, ", ", std::mem_fn(&Attribute::toString)));
  }
  std::string operator()(const Attributes& map) const {
    const auto entry = [](const auto& pair) {
      return detail::quote(pair.first) + ": " + pair.second.toString();
    };
    return fmt::format("{{{}}}", join(map, ", ", entry));
  }
};

}  // namespace

// Out of line: inlined, these bloat every caller and set off false warnings in GCC.
Attribute::Attribute(const Attribute& other) = default;
Attribute::Attribute(Attribute&& other) noexcept = default;
Attribute::~Attribute() = default;

// By value, since `other` may be a part of this.
Attribute& Attribute::operator=(Attribute other) noexcept {
  value_.swap(other.value_);
  return *this;
}

std::string Attribute::toString() const { return std::visit(Describe(), value_); }

void Attribute::failAs(std::size_t wanted) const {
  constexpr std::array kTypeNames{"null",    "a bool",   "a signed integer", "an unsigned integer",
                                  "a float", "a double", "a string",         "bytes",
                                  "a list",  "a map"};
  detail::fail(ErrorCode::Mismatch, "the attribute is {}, not {}", kTypeNames[value_.index()],
               kTypeNames[wanted]);
}

}  // namespace poppack
