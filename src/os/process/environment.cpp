#include "os/process/environment.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "support/fail.hpp"

namespace poppack::os {
namespace {

bool isOneOf(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::find(words, word) != words.end();
}

// `parse` gets the value in lower case, and gives nothing if it makes no sense.
auto parseVariable(const char* name, const char* complaint, const auto& parse) {
  const std::string value = variable(name).value_or("");
  const std::string word = detail::lowerCase(std::string(detail::trimmed(value)));
  auto result = word.empty() ? std::nullopt : parse(word);
  if (!word.empty() && !result) {
    detail::fail(ErrorCode::InvalidArgument, "{} is {}, which is {}", name, detail::quote(value),
                 complaint);
  }
  return result;
}

// K is 1024 in a size and 1000 in a count. Only a size has Ki and KiB, 1024, and KB, 1000.
std::optional<double> valueOfUnit(std::string_view unit, Amount kind) {
  const bool isSize = kind == Amount::Size;
  if (unit.empty() || (isSize && unit == "b")) return 1;
  const std::size_t power = std::string_view("kmgt").find(unit.front());
  const std::string_view tail = unit.substr(1);
  if (power == std::string_view::npos) return std::nullopt;
  if (!tail.empty() && !(isSize && isOneOf(tail, {"b", "i", "ib"}))) return std::nullopt;
  return std::pow(isSize && tail != "b" ? 1024 : 1000, power + 1);
}

}  // namespace

std::optional<std::uint64_t> parseAmount(std::string word, Amount kind) {
  std::erase_if(word, [](char c) { return c == ' ' || c == '\t'; });
  if (word == "unlimited") return UINT64_MAX;
  double amount = 0;
  const char* end = word.data() + word.size();
  const auto [rest, error] = std::from_chars(word.data(), end, amount);
  if (error != std::errc() || !std::isfinite(amount) || amount < 0) return std::nullopt;
  const std::optional<double> unit = valueOfUnit({rest, end}, kind);
  // Half a byte, or 100.000 with a thousands separator.
  if (!unit || (*unit == 1 && word.find_first_of(".-") != std::string::npos)) return std::nullopt;
  amount = std::round(amount * *unit);
  return amount >= 0x1p64 ? UINT64_MAX : static_cast<std::uint64_t>(amount);
}

std::optional<std::string> variable(const char* name) {
  std::optional<std::string> value = isPrivileged() ? std::nullopt : rawVariable(name);
  if (value) value->resize(value->find_last_not_of("\r\n") + 1);
  return value;
}

std::string firstVariable(std::initializer_list<const char*> names) {
  for (const char* name : names) {
    std::string value(detail::trimmed(variable(name).value_or("")));
    if (!value.empty()) return value;
  }
  return {};
}

std::optional<bool> switchVariable(const char* name) {
  return parseVariable(name, "neither 0 nor 1", [](const std::string& word) -> std::optional<bool> {
    if (isOneOf(word, {"0", "false", "no", "n", "off"})) return false;
    if (isOneOf(word, {"1", "true", "yes", "y", "on"})) return true;
    return std::nullopt;
  });
}

std::optional<unsigned> wholeNumberVariable(const char* name) {
  return parseVariable(name, "not a count such as 0 or 4",
                       [](const std::string& word) { return detail::parseNumber<unsigned>(word); });
}

std::optional<std::chrono::milliseconds> secondsVariable(const char* name) {
  using std::chrono::milliseconds;
  return parseVariable(
      name, "not a number of seconds such as 10 or 0.5",
      [](const std::string& word) -> std::optional<milliseconds> {
        const double seconds = detail::parseNumber<double>(word).value_or(0);
        if (std::isnan(seconds) || seconds <= 0 || seconds > 1e6) return std::nullopt;
        return std::chrono::ceil<milliseconds>(std::chrono::duration<double>(seconds));
      });
}

std::optional<std::uint64_t> amountVariable(const char* name, Amount kind) {
  return parseVariable(name,
                       kind == Amount::Size ? "not a size such as 500M, 1.5G or unlimited"
                                            : "not a count such as 2000, 50K or unlimited",
                       [kind](const std::string& word) { return parseAmount(word, kind); });
}

std::vector<std::string> splitPathList(std::string_view list) {
  std::vector<std::string> parts;
  while (!list.empty()) {
    const std::string_view part = list.substr(0, list.find(pathListSeparator()));
    if (!part.empty()) parts.emplace_back(part);
    list.remove_prefix(std::min(part.size() + 1, list.size()));
  }
  return parts;
}

}  // namespace poppack::os
