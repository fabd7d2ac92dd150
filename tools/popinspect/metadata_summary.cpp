#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>

#include "common/console.hpp"
#include "common/table.hpp"
#include "common/text.hpp"
#include "popinspect/verbs.hpp"

namespace poppack::tools {
namespace {

std::string describeSteps(const std::vector<std::uint32_t>& numbers, const ProgramFlow& flow) {
  std::vector<std::string> steps;
  for (const std::uint32_t number : numbers) {
    const auto name = flow.names.find(number);
    steps.push_back(name == flow.names.end() ? std::to_string(number)
                                             : fmt::format("{} {}", number, quote(name->second)));
  }
  return fmt::to_string(fmt::join(steps, ", "));
}

// Nothing if the file has no value for the anchor, and otherwise what is wrong with it, if
// anything. Not through a Model, which would refuse the very files that people need to look into.
std::optional<std::string> supplyOf(const Reader& reader, const Anchor& anchor,
                                    const Scope& scope) {
  try {
    std::optional<Section> found = reader.find(Kind::Tensor, anchor.name, scope);
    if (!found) found = reader.find(Kind::Feed, anchor.name, scope);
    if (!found) return std::nullopt;
    const TensorInfo stored = found->tensorInfo();
    return stored == anchor.info ? "" : "MISMATCH: the file has " + stored.toString();
  } catch (const Error& error) {
    if (error.code() != ErrorCode::Ambiguous && error.code() != ErrorCode::Conflict) throw;
    return "several in the file";
  }
}

void printAnchors(const Reader& reader, const Section& section, const Metadata& metadata) {
  Scope scope{std::string(section.program())};
  if (const Target target = section.descriptor().target; target != Target())
    scope.targets = {target};
  constexpr std::array kTitles{"user inputs", "file inputs", "outputs", "other anchors"};
  std::array<std::vector<Row>, kTitles.size()> groups;
  for (const Anchor& anchor : metadata.anchors) {
    const std::optional<std::string> supply = supplyOf(reader, anchor, scope);
    std::size_t group = anchor.direction == Direction::Output ? 2 : 3;
    if (anchor.direction == Direction::Input) group = supply ? 1 : 0;
    groups[group].push_back(
        {quotedIfUnsafe(anchor.name), anchor.info.toString(),
         anchor.handle.empty() ? "" : "handle " + quote(anchor.handle),
         anchor.programs.empty() ? "" : fmt::format("used by {}", fmt::join(anchor.programs, ", ")),
         anchor.perReplica ? "per replica" : "", supply.value_or("")});
  }
  for (std::size_t group = 0; group < groups.size(); ++group) {
    if (groups[group].empty()) continue;
    print("    {}\n", kTitles[group]);
    printTable(groups[group], "<<<<<<", 6);
  }
}

}  // namespace

void printMetadata(const Reader& reader, const Section& section) {
  const Metadata metadata = section.metadata();
  print("\n  The {}\n    {}; {}; {}; {} process{}; {} a run\n", section.toString(),
        metadata.training ? "training" : "inference",
        counted(metadata.replicationFactor, "replica"), counted(metadata.deviceCount, "device"),
        metadata.processCount, metadata.processCount == 1 ? "" : "es",
        counted(metadata.iterations, "iteration"));
  std::vector<Row> rows;
  if (!metadata.seedHandle.empty()) rows.push_back({"seed handle", quote(metadata.seedHandle)});
  const ProgramFlow& flow = metadata.flow;
  for (const auto& [label, steps] :
       {std::pair("load", &flow.load), {"main", &flow.main}, {"save", &flow.save}}) {
    if (!steps->empty()) rows.push_back({label, describeSteps(*steps, flow)});
  }
  for (const auto& [label, options] : {std::pair("engine option", &metadata.engineOptions),
                                       {"device option", &metadata.deviceOptions}}) {
    for (const auto& [key, value] : *options) {
      rows.push_back({label, quotedIfUnsafe(key) + " = " + quote(value)});
    }
  }
  printTable(rows, "<<", 4);
  printAnchors(reader, section, metadata);
}

}  // namespace poppack::tools
