#include "selection.hpp"

#include <algorithm>

#include "common/text.hpp"
#include "poppack/rewrite.hpp"

namespace poppack::tools {
namespace {

using Test = std::function<bool(const Section&)>;

bool belongsTo(const Section& section, const std::string& program) {
  return section.program() == program || section.partOf() == program;
}

}  // namespace

Test selectionOf(const RewriteArguments& arguments, const Reader& reader) {
  const std::vector<Section> sections = reader.sections();
  const auto matching = [&](const std::string& what, Test test) {
    if (std::ranges::any_of(sections, test)) return test;
    throw Error(ErrorCode::NotFound, shownName(arguments.inputs.front()) + ": there is no " + what);
  };
  const auto ofProgram = [&](const std::string& name) {
    return matching("program " + quote(name), [name](auto& s) { return belongsTo(s, name); });
  };

  std::vector<Test> dropped;
  for (const Kind kind : parseKinds(arguments.dropKinds)) {
    dropped.push_back(matching(toString(kind), [kind](auto& s) { return s.kind() == kind; }));
  }
  for (const std::string& name : arguments.dropNames) {
    dropped.push_back(
        matching("section called " + quote(name), [name](auto& s) { return s.name() == name; }));
  }
  for (const std::string& name : arguments.dropPrograms) dropped.push_back(ofProgram(name));
  if (arguments.program) {
    dropped.emplace_back([isOwn = ofProgram(*arguments.program)](const Section& s) {
      return !s.program().empty() && !isOwn(s);
    });
  }

  std::vector<Test> wanted;
  for (const std::string& text : arguments.keepTargets) {
    const Target device = parseTarget(text);
    const Test fits = [device](auto& s) { return s.descriptor().target.fits(device); };
    matching("executable that fits " + device.toString(),
             [&](auto& s) { return s.kind() == Kind::Executable && fits(s); });
    wanted.push_back(fits);
  }
  if (const std::vector<Targets> devices = arguments.devices(); !devices.empty()) {
    wanted.push_back(neededBy(reader, devices));
    // That a device runs another program would be of no use.
    for (const Targets& targets : devices) {
      if (arguments.program) reader.executableFor(*arguments.program, targets);
    }
  }

  return [dropped, wanted](const Section& section) {
    const auto holds = [&](const Test& test) { return test(section); };
    return std::ranges::none_of(dropped, holds) &&
           (wanted.empty() || std::ranges::any_of(wanted, holds));
  };
}

}  // namespace poppack::tools
