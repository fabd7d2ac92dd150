#include "convert/common/messages.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <span>

namespace poppack::convert {

std::string quote(std::string_view text) {
  constexpr std::size_t kLongest = 400;
  return detail::quote(text.substr(0, kLongest)) + (text.size() > kLongest ? "..." : "");
}

std::string tensorCalled(std::string_view name) { return "tensor " + quote(name); }

void noteEach(Notes& notes, std::string_view what, const std::vector<std::string>& items) {
  constexpr std::size_t kMostShown = 8;
  if (items.empty()) return;
  const auto shown = std::span(items).first(std::min(items.size(), kMostShown));
  notes.push_back(fmt::format("{}: {}", what, fmt::join(shown, ", ")));
  if (shown.size() < items.size())
    notes.back() += fmt::format(" and {} more", items.size() - shown.size());
}

}  // namespace poppack::convert
