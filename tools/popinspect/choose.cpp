#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "common/files.hpp"
#include "common/text.hpp"
#include "popinspect/verbs.hpp"

namespace poppack::tools {

Reader openReader(const SectionChoice& choice) {
  const ReaderOptions options{.onConflict = choice.onConflict,
                              .trustedKeys = trustIn(choice.keyFiles),
                              .bases = baseInputs(choice.bases)};
  return Reader(seekableInput(choice.file), options);
}

Section chooseSection(const Reader& reader, const SectionChoice& choice, std::vector<Kind> kinds) {
  if (choice.kind) kinds = {parseKind(*choice.kind)};
  Scope scope{choice.program};
  if (choice.target) scope.targets = {parseTarget(*choice.target)};
  if (choice.device) scope.targets = parseDevice(*choice.device);
  if (kinds.size() == 1) return reader.get(kinds.front(), choice.name, scope);

  std::set<Kind> withName;
  for (const Section& section : reader.sections()) {
    const bool allowed = kinds.empty() ? section.kind() != Kind::Signature
                                       : std::ranges::count(kinds, section.kind()) != 0;
    if (allowed && section.name() == choice.name) withName.insert(section.kind());
  }
  if (withName.empty()) {
    throw Error(
        ErrorCode::NotFound,
        fmt::format("{}: there is no {} called {}", shownName(choice.file),
                    kinds.empty() ? "section" : toString(kinds.front()), quote(choice.name)));
  }
  std::vector<Section> found;
  std::vector<std::string> foundKinds;
  for (const Kind kind : withName) {
    if (auto section = reader.find(kind, choice.name, scope)) {
      found.push_back(std::move(*section));
      foundKinds.push_back(toString(kind));
    }
  }
  // get() says why the sections of this name do not suit.
  if (found.empty()) return reader.get(*withName.begin(), choice.name, scope);
  if (found.size() > 1) {
    throw Error(
        ErrorCode::Ambiguous,
        fmt::format("{}: {} names sections of several kinds; give --kind {}",
                    shownName(choice.file), quote(choice.name), fmt::join(foundKinds, " or ")));
  }
  return found.front();
}

}  // namespace poppack::tools
