#include "common/text.hpp"

#include <fmt/format.h>

#include <array>
#include <charconv>
#include <sstream>

#include "common/exit.hpp"

namespace poppack::tools {
namespace {

std::string trimmed(std::string_view text) { return std::string(detail::trimmed(text)); }

auto asUsage(const auto& parse) {
  try {
    return parse();
  } catch (const Error& error) {
    throw UsageError(error.what());
  }
}

}  // namespace

std::string humanSize(std::uint64_t bytes) {
  if (bytes < 1024) return fmt::format("{} B", bytes);
  constexpr std::array kUnits{"KiB", "MiB", "GiB", "TiB"};
  double size = static_cast<double>(bytes) / 1024;
  std::size_t unit = 0;
  for (; size >= 1024 && unit + 1 < kUnits.size(); ++unit) size /= 1024;
  return fmt::format("{:.1f} {}", size, kUnits[unit]);
}

std::string counted(std::uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

Kind parseKind(std::string_view text) {
  for (const Kind kind : {Kind::Executable, Kind::Metadata, Kind::Opaque, Kind::Tensor, Kind::Feed,
                          Kind::Signature}) {
    if (toString(kind) == text) return kind;
  }
  std::uint16_t number = 0;
  std::from_chars(text.data() + (text.find('-') + 1), text.data() + text.size(), number);
  if (toString(Kind{number}) == text) return Kind{number};
  throw UsageError(
      quote(text) +
      " is not a kind: expected executable, metadata, opaque, tensor, feed or signature");
}

std::vector<Kind> parseKinds(const std::vector<std::string>& texts) {
  std::vector<Kind> kinds;
  kinds.reserve(texts.size());
  for (const std::string& text : texts) kinds.push_back(parseKind(text));
  return kinds;
}

Target parseTarget(std::string_view text) {
  Target target;
  if (text == "any") return target;
  std::istringstream terms{std::string(text)};
  for (std::string spaced; std::getline(terms, spaced, ',');) {
    const std::string term = trimmed(spaced);
    const std::size_t equals = term.find('=');
    if (term.size() > 1 && term.front() == '+') {
      target.features.insert(term.substr(1));
    } else if (equals == 0 || equals == std::string::npos) {
      throw UsageError(quote(term) + " in a target is neither KEY=VALUE nor +FEATURE");
    } else if (!target.properties
                    .emplace(trimmed(term.substr(0, equals)), trimmed(term.substr(equals + 1)))
                    .second) {
      throw UsageError("a target gives " + quote(term.substr(0, equals)) + " twice");
    }
  }
  return target;
}

Targets parseDevice(std::string_view text) {
  return asUsage([&] { return targetsOf(text); });
}

Hash parseHash(std::string_view text) {
  return asUsage([&] { return Hash::fromHex(text); });
}

}  // namespace poppack::tools
