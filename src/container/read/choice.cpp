#include "container/read/choice.hpp"

#include "format/descriptor_codec.hpp"
#include "support/fail.hpp"

namespace poppack::detail {
namespace {

std::size_t termsOf(const Section& section) {
  const Target target = targetOf(section);
  return target.properties.size() + target.features.size();
}

std::string whatIs(const Sections& sections) {
  return describeSection(sections.front().kind(), sections.front().name(), {}, {});
}

// Leaves only the sections of one program, or those of none.
void keepOneProgram(const Catalog& catalog, Sections& sections, const Scope& scope) {
  if (scope.program) {
    const bool hasOwn = std::ranges::count(sections, *scope.program, &Section::program) != 0;
    const std::string_view wanted = hasOwn ? std::string_view(*scope.program) : "";
    std::erase_if(sections, [&](const Section& s) { return s.program() != wanted; });
  } else if (sections.size() > 1 && !allAgree(sections, std::mem_fn(&Section::program))) {
    withContext(catalog.name(), [&] {
      fail(ErrorCode::Ambiguous, "{} is in several programs; name one of: {}", whatIs(sections),
           listSome(sections, describeProgram));
    });
  }
}

// Leaves only sections of one target.
void narrow(Sections& sections, const Target* device) {
  if (device != nullptr) {
    std::size_t most = 0;
    for (const Section& section : sections) most = std::max(most, termsOf(section));
    std::erase_if(sections, [&](const Section& section) { return termsOf(section) < most; });
  }
  if (allAgree(sections, targetOf)) return;
  fail(ErrorCode::Ambiguous, "{} has several variants{}: {}", whatIs(sections),
       device != nullptr ? " that fit " + device->toString() + " equally" : "; name a device",
       listSome(sections, [](const Section& section) { return targetOf(section).toString(); }));
}

// `sections` are of one program, and all fit `device`, if there is one.
std::optional<Section> chooseAmongFitting(const Catalog& catalog, Sections sections,
                                          const Target* device) {
  if (sections.empty()) return std::nullopt;
  if (sections.size() > 1) {
    withContext([&] { return catalog.name(); }, [&] { narrow(sections, device); });
    std::ranges::sort(sections, comesBefore);
  }
  return catalog.settle(sections);
}

Sections chooseInOrder(const Catalog& catalog, Sections sections, const Scope& scope,
                       std::size_t most) {
  std::erase_if(sections, [&](const Section& one) {
    return std::ranges::none_of(scope.targets,
                                [need = targetOf(one)](auto& each) { return need.fits(each); });
  });
  keepOneProgram(catalog, sections, scope);
  if (sections.size() <= 1) return sections;
  Targets needs(sections.size());
  std::ranges::transform(sections, needs.begin(), targetOf);
  Sections chosen;
  for (const bool withArch : {true, false}) {
    for (const Target& target : scope.targets) {
      Sections fitting;
      for (std::size_t i = 0; i < sections.size(); ++i) {
        if (needs[i].properties.contains("arch") == withArch && needs[i].fits(target)) {
          fitting.push_back(sections[i]);
        }
      }
      std::optional<Section> section;
      try {
        section = chooseAmongFitting(catalog, std::move(fitting), &target);
      } catch (const Error& error) {
        // A tie among worse variants must not stand in the way of a better one.
        const bool isTie =
            error.code() == ErrorCode::Ambiguous || error.code() == ErrorCode::Conflict;
        if (chosen.empty() || !isTie) throw;
      }
      if (section && std::ranges::count(chosen, *section) == 0) chosen.push_back(*section);
      if (chosen.size() == most) return chosen;
    }
  }
  return chosen;
}

Target withoutArch(Target target) {
  target.properties.erase("arch");
  return target;
}

// Such as "sm_75, sm_70 (api=cuda)", for each run of targets that differ only in that.
std::string describeTargets(std::span<const Target> targets) {
  std::vector<std::string> runs;
  for (std::size_t i = 0; i < targets.size();) {
    const Target common = withoutArch(targets[i]);
    std::vector<std::string> archs;
    for (; i < targets.size() && withoutArch(targets[i]) == common; ++i) {
      const auto arch = targets[i].properties.find("arch");
      if (arch != targets[i].properties.end()) archs.push_back(arch->second);
    }
    runs.push_back(archs.empty() ? common.toString() : join(archs, ", ", printable));
    if (!archs.empty() && common != Target()) runs.back() += " (" + common.toString() + ')';
  }
  return join(runs, ", and ", std::identity());
}

}  // namespace

std::optional<Section> choose(const Catalog& catalog, Sections sections, const Scope& scope) {
  if (scope.targets.empty()) {
    keepOneProgram(catalog, sections, scope);
    return chooseAmongFitting(catalog, std::move(sections), nullptr);
  }
  Sections best = chooseInOrder(catalog, std::move(sections), scope, 1);
  return best.empty() ? std::nullopt : std::optional(std::move(best.front()));
}

Sections chooseAll(const Catalog& catalog, const Sections& sections, const Scope& scope) {
  if (!scope.targets.empty()) return chooseInOrder(catalog, sections, scope, SIZE_MAX);
  const std::optional<Section> only = choose(catalog, sections, scope);
  return only ? Sections{*only} : Sections();
}

std::string describeNeed(const Scope& scope) {
  if (scope.targets.size() == 1) return " that fits " + scope.targets.front().toString();
  return scope.targets.empty() ? "" : " for a device that runs " + describeTargets(scope.targets);
}

}  // namespace poppack::detail
