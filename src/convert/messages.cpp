#include "messages.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cerrno>

#include "poppack/attribute.hpp"

namespace poppack::convert {

std::string formatArguments(fmt::string_view pattern, fmt::format_args arguments) {
  return fmt::vformat(pattern, arguments);
}

void failSystem(std::string_view action) {
  const std::error_code cause(errno, std::generic_category());
  throw Error(ErrorCode::Io, say("cannot {}: {}", action, cause.message()), cause);
}

std::string quote(std::string_view text) {
  constexpr std::size_t kLongest = 400;
  return Attribute(text.substr(0, kLongest)).toString() + (text.size() > kLongest ? "..." : "");
}

std::string printable(std::string_view text) {
  std::string quoted = Attribute(text).toString();
  return quoted.size() == text.size() + 2 ? std::string(text) : std::move(quoted);
}

std::string tensorCalled(std::string_view name) { return "tensor " + quote(name); }

void noteEach(Notes& notes, std::string_view what, const std::vector<std::string>& items) {
  constexpr std::size_t kMostShown = 8;
  if (items.empty()) return;
  const auto shown = std::span(items).first(std::min(items.size(), kMostShown));
  notes.push_back(fmt::format("{}: {}", what, fmt::join(shown, ", ")));
  if (shown.size() < items.size()) notes.back() += say(" and {} more", items.size() - shown.size());
}

}  // namespace poppack::convert
