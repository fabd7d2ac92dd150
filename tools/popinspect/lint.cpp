#include <algorithm>
#include <map>
#include <set>

#include "common/console.hpp"
#include "common/files.hpp"
#include "common/text.hpp"
#include "popinspect/findings.hpp"
#include "popinspect/verbs.hpp"
#include "poppack/model.hpp"

namespace poppack::tools {
namespace {

// Each pair of variants is compared, and each Model gathers a whole program.
constexpr std::size_t kMostVariantsCompared = 256;

// The least that a device must have for both to fit it. Nothing if no device can.
std::optional<Target> deviceForBoth(Target device, const Target& other) {
  device.properties.insert(other.properties.begin(), other.properties.end());
  device.features.insert(other.features.begin(), other.features.end());
  return other.fits(device) ? std::optional(device) : std::nullopt;
}

// Of variants that fit a device, a look-up takes the one that ranks highest.
std::pair<bool, std::size_t> rankOf(const Target& target) {
  return {target.properties.contains("arch"), target.properties.size() + target.features.size()};
}

void checkTies(const Section& named, const Targets& variants, Findings& findings) {
  for (auto a = variants.begin(); a != variants.end(); ++a) {
    for (auto b = a + 1; b != variants.end(); ++b) {
      const auto device = rankOf(*a) == rankOf(*b) ? deviceForBoth(*a, *b) : std::nullopt;
      const auto isBetter = [&](const Target& one) {
        return rankOf(one) > rankOf(*a) && one.fits(*device);
      };
      if (!device || *a == *b || std::ranges::any_of(variants, isBetter)) continue;
      findings.push_back(
          {true,
           fmt::format(
               "{} {} is ambiguous: the variants for {} and for {} fit a device with {} equally",
               toString(named.kind()), quote(named.name()), a->toString(), b->toString(),
               device->toString())});
      return;
    }
  }
}

void checkVariants(const Reader& reader, Findings& findings) {
  std::map<std::tuple<Kind, std::string_view, std::string_view>, std::vector<Section>> groups;
  for (const Section& one : reader.sections()) {
    if (one.kind() != Kind::Signature)
      groups[{one.kind(), one.program(), one.name()}].push_back(one);
  }
  for (const auto& [key, group] : groups) {
    const Section& first = group.front();
    if (group.size() == 1) continue;
    if (group.size() > kMostVariantsCompared) {
      findings.push_back({false, fmt::format("{} has over {} variants, which are not compared",
                                             quote(first.name()), kMostVariantsCompared)});
      continue;
    }
    Targets variants;
    for (const Section& one : group) variants.push_back(one.descriptor().target);
    checkTies(first, variants, findings);
    try {
      for (const Target& target : variants) {
        reader.find(first.kind(), first.name(), {std::string(first.program()), {target}});
      }
    } catch (const Error& error) {
      if (error.code() == ErrorCode::Conflict) findings.push_back({true, error.what()});
    }
  }
}

// Unlike a Model, this goes on after the first, and looks at every variant.
void checkAnchors(const Reader& reader, Findings& findings) {
  std::multimap<std::string_view, Section> values;
  for (const Kind kind : {Kind::Tensor, Kind::Feed}) {
    for (const Section& one : reader.sections(kind)) values.emplace(one.name(), one);
  }
  for (const Section& described : reader.sections(Kind::Metadata)) {
    const Target target = described.descriptor().target;
    const auto isChosen = [&](const Section& one, const Target& device) {
      try {
        return reader.find(one.kind(), one.name(), {std::string(described.program()), {device}}) ==
               one;
      } catch (const Error&) {
        return false;  // checkVariants() reports it.
      }
    };
    for (const Anchor& anchor : described.metadata().anchors) {
      for (auto [value, end] = values.equal_range(anchor.name); value != end; ++value) {
        const Section& one = value->second;
        if (one.tensorInfo() == anchor.info) continue;
        const auto device = deviceForBoth(target, one.descriptor().target);
        if (!device || !isChosen(one, *device) || !isChosen(described, *device)) continue;
        findings.push_back({true, fmt::format("{} is {}, but its anchor in program {} is {}",
                                              one.toString(), one.tensorInfo().toString(),
                                              quote(described.program()), anchor.info.toString())});
      }
    }
  }
}

// What else a Model refuses, such as replica groups that do not suit, or sections of two builds.
void checkModels(const Reader& reader, Findings& findings) {
  for (const Section& described : reader.sections(Kind::Metadata)) {
    const Target target = described.descriptor().target;
    try {
      const Model model(reader, {std::string(described.program()), false,
                                 target == Target() ? Targets() : Targets{target}});
    } catch (const Error& error) {
      if (error.code() == ErrorCode::Mismatch) findings.push_back({true, error.what()});
    }
  }
}

void checkParts(const Reader& reader, Findings& findings) {
  std::set<std::string> seen;
  for (const Section& part : reader.sections(Kind::Executable)) {
    const std::optional<std::string> whole = part.partOf();
    if (!whole || !seen.insert(*whole).second) continue;
    try {
      reader.readExecutableHash(*whole);  // It compares those of the parts.
    } catch (const Error& error) {
      findings.push_back({true, "the part " + quote(part.name()) + ": " + error.what()});
    }
  }
}

}  // namespace

Exit lint(const InspectArguments& arguments) {
  const Reader reader = openReader(arguments);
  Findings findings;
  checkAnchors(reader, findings);
  if (findings.empty()) checkModels(reader, findings);
  checkParts(reader, findings);
  checkVariants(reader, findings);
  checkLabels(reader, findings);
  std::set<std::string_view> shown;
  for (const auto& [isError, text] : findings) {
    if (shown.insert(text).second) print("{}: {}\n", isError ? "error" : "warning", text);
  }
  if (findings.empty()) print("{}: no problems\n", quotedIfUnsafe(shownName(arguments.file)));
  return std::ranges::any_of(findings, &Finding::isError) ? Exit::Failed : Exit::Fine;
}

}  // namespace poppack::tools
