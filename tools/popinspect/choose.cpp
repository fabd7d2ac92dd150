#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "common/files.hpp"
#include "common/text.hpp"
#include "popinspect/verbs.hpp"

namespace poppack::tools {

Reader openReader(const InspectArguments& arguments) {
  const ReaderOptions options = arguments.reading();
  return Reader(seekableInput(arguments.file), options);
}

Section chooseSection(const Reader& reader, const InspectArguments& arguments,
                      std::vector<Kind> kinds) {
  if (!arguments.kinds.empty()) kinds = parseKinds(arguments.kinds);
  const Scope scope = arguments.scope();
  if (kinds.size() == 1) return reader.get(kinds.front(), arguments.name, scope);

  std::set<Kind> withName;
  for (const Section& section : reader.sections()) {
    const bool allowed = kinds.empty() ? section.kind() != Kind::Signature
                                       : std::ranges::count(kinds, section.kind()) != 0;
    if (allowed && section.name() == arguments.name) withName.insert(section.kind());
  }
  if (withName.empty()) {
    throw Error(
        ErrorCode::NotFound,
        fmt::format("{}: there is no {} called {}", shownName(arguments.file),
                    kinds.empty() ? "section" : toString(kinds.front()), quote(arguments.name)));
  }
  std::vector<Section> found;
  std::vector<std::string> foundKinds;
  for (const Kind kind : withName) {
    if (auto section = reader.find(kind, arguments.name, scope)) {
      found.push_back(std::move(*section));
      foundKinds.push_back(toString(kind));
    }
  }
  // get() says why the sections of this name do not suit.
  if (found.empty()) return reader.get(*withName.begin(), arguments.name, scope);
  if (found.size() > 1) {
    throw Error(ErrorCode::Ambiguous,
                fmt::format("{}: {} names sections of several kinds; give --kind {}",
                            shownName(arguments.file), quote(arguments.name),
                            fmt::join(foundKinds, " or ")));
  }
  return found.front();
}

}  // namespace poppack::tools
