// Stands in a listing for the executables, when they are too many to show.

#include <algorithm>
#include <functional>
#include <map>
#include <set>

#include "common/console.hpp"
#include "common/table.hpp"
#include "common/text.hpp"
#include "popinspect/code.hpp"
#include "popinspect/summary.hpp"

namespace poppack::tools {
namespace {

struct ArchitectureGroup {
  std::string label{};
  std::vector<Section> executables{};
  std::uint64_t size = 0;
  std::uint64_t stored = 0;
};

// The largest comes first. Code that is listed for several architectures, as a fatbin is, counts
// once, in a group that names them all.
std::vector<ArchitectureGroup> groupedByArchitecture(const std::vector<Section>& executables) {
  struct Code {
    const Section* first;
    std::set<std::string> archs{};
    std::uint64_t stored = 0;
  };
  std::map<std::pair<std::string_view, Hash>, Code> codes;
  for (const Section& one : executables) {
    Code& code = codes.try_emplace({one.name(), one.digest()}, Code{&one}).first->second;
    const Target target = one.descriptor().target;
    code.archs.insert(archOf(target).empty() ? target.toString() : quotedIfUnsafe(archOf(target)));
    code.stored += one.storedSize();
  }
  std::map<std::set<std::string>, ArchitectureGroup> byArchs;
  for (const auto& [key, code] : codes) {
    ArchitectureGroup& group = byArchs[code.archs];
    group.executables.push_back(*code.first);
    group.size += code.first->size();
    group.stored += code.stored;
  }
  std::multimap<std::uint64_t, ArchitectureGroup, std::greater<>> bySize;
  for (auto& [archs, group] : byArchs) {
    group.label = detail::join(archs, ", ", std::identity());
    bySize.emplace(group.size, std::move(group));
  }
  std::vector<ArchitectureGroup> groups;
  groups.reserve(bySize.size());
  for (auto& [size, group] : bySize) groups.push_back(std::move(group));
  return groups;
}

void printArchitectureTable(const std::vector<ArchitectureGroup>& groups) {
  constexpr std::size_t kMostRows = 24;
  std::vector<Row> rows{{"ARCHITECTURE", "EXECUTABLES", "SIZE", "STORED"}};
  for (std::size_t first = 0, end = 0; first < groups.size(); first = end) {
    end = first + 1 < kMostRows ? first + 1 : groups.size();  // The last row takes the rest.
    std::size_t count = 0;
    std::uint64_t size = 0;
    std::uint64_t stored = 0;
    for (std::size_t i = first; i < end; ++i) {
      count += groups[i].executables.size();
      size += groups[i].size;
      stored += groups[i].stored;
    }
    rows.push_back({end == first + 1 ? groups[first].label : counted(end - first, "other"),
                    std::to_string(count), humanSize(size), humanSize(stored)});
  }
  print("\n");
  printTable(rows, "<>>>");
}

// Reads the few that it shows, and no others. They are spread out, since neighbours are alike.
void printExamples(const ArchitectureGroup& group, bool withCode) {
  constexpr std::size_t kExamples = 3;
  const std::size_t count = std::min(kExamples, group.executables.size());
  print("\n  For {}{}\n", group.label, count < group.executables.size() ? ", such as" : "");
  CodeDescriber describer;
  for (std::size_t i = 0; i < count; ++i) {
    const Section& section = group.executables[i * group.executables.size() / count];
    std::string_view name = section.name();
    if (withCode) {
      const auto& [code, error] = describer.describe(section);
      if (code && !code->entryPoints.empty()) name = code->entryPoints.front();
      if (error && error->code() != ErrorCode::MissingBase) {
        print("    unreadable: {}\n", error->what());
        continue;
      }
    }
    print("    {}\n", fittedToLine(shownSymbol(name), 4));
  }
}

}  // namespace

void printByArchitecture(const std::vector<Section>& executables, bool withCode) {
  constexpr std::size_t kMostWithExamples = 6;
  const std::vector<ArchitectureGroup> groups = groupedByArchitecture(executables);
  printArchitectureTable(groups);
  for (std::size_t i = 0; i < std::min(groups.size(), kMostWithExamples); ++i) {
    printExamples(groups[i], withCode);
  }
}

}  // namespace poppack::tools
