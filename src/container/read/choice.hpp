#pragma once

#include <algorithm>
#include <functional>
#include <set>

#include "container/read/catalog.hpp"
#include "support/text.hpp"

// The look-up of spec/format.md, among sections of one kind and name.
namespace poppack::detail {

using Sections = std::vector<Section>;

std::optional<Section> choose(const Catalog& catalog, Sections sections, const Scope& scope);
/// The result for each of the scope's targets, best first.
Sections chooseAll(const Catalog& catalog, const Sections& sections, const Scope& scope);

/// What the scope asks of a variant, to follow "there is no section". Empty if it asks nothing.
std::string describeNeed(const Scope& scope);

bool allAgree(const Sections& sections, const auto& property) {
  const auto first = property(sections.front());
  return std::ranges::all_of(sections, [&](const Section& s) { return property(s) == first; });
}

/// Distinct texts for a message, and not too many.
std::string listSome(const Sections& sections, const auto& describe) {
  constexpr std::size_t kMostShown = 8;
  std::set<std::string> distinct;
  for (const Section& section : sections) distinct.insert(describe(section));
  std::vector<std::string> shown(distinct.begin(), distinct.end());
  if (shown.size() > kMostShown) {
    shown.resize(kMostShown);
    shown.push_back(fmt::format("and {} more", distinct.size() - kMostShown));
  }
  return join(shown, "; ", std::identity());
}

inline std::string describeProgram(const Section& section) {
  return section.program().empty() ? "none" : quote(section.program());
}

}  // namespace poppack::detail
