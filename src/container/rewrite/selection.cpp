#include "container/rewrite/selection.hpp"

#include <algorithm>
#include <map>

#include "format/descriptor_codec.hpp"
#include "support/fail.hpp"

namespace poppack {

void detail::requireWholePrograms(std::span<const Section> executables,
                                  std::span<const SegmentPlan> kept) {
  std::map<std::string_view, bool> isKept;
  for (const Section& section : executables) isKept[section.name()] = false;
  for (const SegmentPlan& plan : kept) {
    for (const Section& section : plan.sections) {
      if (section.kind() == Kind::Executable) isKept[section.name()] = true;
    }
  }
  for (const Section& part : executables) {
    const std::optional<std::string> program = part.partOf();
    const auto whole = program ? isKept.find(*program) : isKept.end();
    if (whole == isKept.end() || whole->second == isKept[part.name()]) continue;
    fail(ErrorCode::NotFound,
         "the copy would lack {}, and so split its program; keep it (a program may need several "
         "devices, as in host,sm_89), or set allowSplitPrograms (--allow-split-programs)",
         quote(whole->second ? part.name() : whole->first));
  }
}

std::function<bool(const Section&)> neededBy(const Reader& in,
                                             const std::vector<Targets>& devices) {
  Targets runnable;
  std::map<std::string, Targets, std::less<>> bestVariants;
  for (const Targets& targets : devices) {
    runnable.insert(runnable.end(), targets.begin(), targets.end());
    const std::vector<Section> best = in.select(Kind::Executable, {.targets = targets});
    for (const Section& one : best) {
      bestVariants[std::string(one.name())].push_back(detail::targetOf(one));
    }
    if (!best.empty()) continue;
    // Its error says what the device runs, and what the file has.
    const std::vector<Section> all = in.sections(Kind::Executable);
    const auto lookUp = [&] { in.executableFor(all.empty() ? "" : all.front().name(), targets); };
    if (all.empty() || all.front().name() == all.back().name()) lookUp();
    detail::withContext("no executable fits the device; for example", lookUp);
  }
  return [runnable, bestVariants](const Section& section) {
    const Target need = detail::targetOf(section);
    if (section.kind() != Kind::Executable) {
      return std::ranges::any_of(runnable, [&](const Target& each) { return need.fits(each); });
    }
    const auto best = bestVariants.find(section.name());
    return best != bestVariants.end() && std::ranges::count(best->second, need) != 0;
  };
}

}  // namespace poppack
