#include "poppack/rewrite.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "common/console.hpp"
#include "common/files.hpp"
#include "common/progress.hpp"
#include "common/text.hpp"
#include "in_place.hpp"
#include "os/files/file_status.hpp"
#include "output.hpp"
#include "verbs.hpp"

namespace poppack::tools {
namespace {

// Which sections the flags leave out. A flag that matches nothing is probably a typing mistake.
class Selection {
 public:
  Selection(const RewriteArguments& arguments, const Reader& reader)
      : names_(arguments.dropNames.begin(), arguments.dropNames.end()),
        programs_(arguments.dropPrograms.begin(), arguments.dropPrograms.end()) {
    for (const std::string& kind : arguments.dropKinds) kinds_.insert(parseKind(kind));
    for (const std::string& target : arguments.keepTargets) devices_.push_back(parseTarget(target));

    const std::vector<Section> sections = reader.sections();
    const auto requireMatch = [&](const std::string& what, const auto& matches) {
      if (std::ranges::any_of(sections, matches)) return;
      throw Error(ErrorCode::NotFound,
                  shownName(arguments.inputs.front()) + ": there is no " + what);
    };
    for (const std::string& name : names_) {
      requireMatch("section called " + quote(name), [&](auto& s) { return s.name() == name; });
    }
    for (const std::string& program : programs_) {
      requireMatch("program " + quote(program), [&](auto& s) { return s.program() == program; });
    }
    for (const Kind kind : kinds_)
      requireMatch(toString(kind), [&](auto& s) { return s.kind() == kind; });
    for (const Target& device : devices_) {
      requireMatch("executable that fits " + device.toString(), [&](auto& s) {
        return s.kind() == Kind::Executable && s.descriptor().target.fits(device);
      });
    }
    for (const std::string& device : arguments.devices) addDevice(reader, parseDevice(device));
    if (!arguments.devices.empty()) requireWholePrograms(sections);
  }

  bool operator()(const Section& section) const {
    if (names_.contains(section.name()) || programs_.contains(section.program()) ||
        kinds_.contains(section.kind())) {
      return false;
    }
    if (const auto whole = section.partOf(); whole && programs_.contains(*whole)) return false;
    if (devices_.empty() && runnable_.empty()) return true;
    const Target need = section.descriptor().target;
    const auto fits = [&](const Target& device) { return need.fits(device); };
    if (std::ranges::any_of(devices_, fits)) return true;
    if (section.kind() != Kind::Executable) return std::ranges::any_of(runnable_, fits);
    const auto best = bestVariants_.find(section.name());
    return best != bestVariants_.end() && std::ranges::count(best->second, need) != 0;
  }

 private:
  void addDevice(const Reader& reader, const Targets& targets) {
    runnable_.insert(runnable_.end(), targets.begin(), targets.end());
    const std::vector<Section> best = reader.select(Kind::Executable, {.targets = targets});
    for (const Section& one : best) bestVariants_[one.name()].push_back(one.descriptor().target);
    if (!best.empty()) return;
    // This says what the device runs, and what the file has.
    const std::vector<Section> all = reader.sections(Kind::Executable);
    reader.executableFor(all.empty() ? "" : all.front().name(), targets);
  }

  // A program that lost a part would keep its hash, and so pass for complete.
  void requireWholePrograms(const std::vector<Section>& sections) const {
    std::set<std::string, std::less<>> kept;
    for (const Section& one : sections) {
      if (one.kind() == Kind::Executable && (*this)(one)) kept.emplace(one.name());
    }
    for (const Section& part : sections) {
      const std::optional<std::string> whole = part.partOf();
      if (!whole || kept.contains(*whole) == kept.contains(part.name()) ||
          names_.contains(part.name()) || names_.contains(*whole))
        continue;
      throw Error(ErrorCode::NotFound,
                  "no device that is given runs " +
                      quote(kept.contains(*whole) ? part.name() : *whole) +
                      "; name all that its program needs, as in --device host,sm_89, or --drop it");
    }
  }

  Targets runnable_;
  std::map<std::string_view, Targets> bestVariants_;  // By name, which the Reader keeps alive.
  std::set<std::string, std::less<>> names_;
  std::set<std::string, std::less<>> programs_;
  std::set<Kind> kinds_;
  std::vector<Target> devices_;
};

enum class Result { Whole, Delta };

Exit rewrite(const RewriteArguments& arguments, decltype(poppack::repack)& copy,
             Result result = Result::Whole) {
  requireStandardInputOnce(arguments.inputs);
  // Before the inputs, so that it notices if the file is replaced once they are open. Opening any
  // other kind of output may wait.
  const auto open = [&] { return openPoppackOutput(arguments.output, arguments.storage); };
  const auto replaced = os::hasType(arguments.output, os::FileType::Regular) ? open() : nullptr;
  std::vector<Input> inputs;
  inputs.reserve(arguments.inputs.size());
  for (const std::string& name : arguments.inputs) inputs.push_back(seekableInput(name));
  const std::vector<Input> bases = baseInputs(arguments.bases);
  const Reader reader(inputs, {.onConflict = arguments.onConflict,
                               .allowTornTail = arguments.allowTornTail,
                               .trustedKeys = trustIn(arguments.keyFiles),
                               .bases = bases});

  const Selection selection(arguments, reader);
  const ProgressBar progress("copying");
  RewriteOptions options{selection, arguments.deduplicate, arguments.storage.toOptions()};
  if (result == Result::Delta) {
    options.writer.compression = Compression::Zstd;
    options.writer.bases = bases;
  }
  copy(reader, replaced ? replaced : open(), options);
  return Exit::Fine;
}

Exit recoverOnce(const RewriteArguments& arguments) {
  const Recovery recovery = [&] {
    ProgressBar progress("checking and copying");
    WriterOptions options = arguments.storage.toOptions();
    return recover(seekableInput(arguments.inputs.front()),
                   openPoppackOutput(arguments.output, arguments.storage), options,
                   {.threads = options.threads,
                    .trustedKeys = trustIn(arguments.keyFiles),
                    .bases = baseInputs(arguments.bases)});
  }();
  // Standard output may be the file itself.
  for (const std::string& loss : recovery.dropped) printError(fmt::format("dropped: {}\n", loss));
  printError(fmt::format("recovered {}\n", counted(recovery.sectionsKept, "section")));
  return recovery.dropped.empty() ? Exit::Fine : Exit::RecoveredWithLoss;
}

}  // namespace

Exit repackFile(const RewriteArguments& arguments) {
  return betweenAppends(arguments, [&] { return rewrite(arguments, poppack::repack); });
}

Exit makeDelta(const RewriteArguments& arguments) {
  return betweenAppends(arguments,
                        [&] { return rewrite(arguments, poppack::repack, Result::Delta); });
}

Exit mergeFiles(const RewriteArguments& arguments) {
  return betweenAppends(arguments, [&] { return rewrite(arguments, poppack::merge); });
}

Exit recoverFile(const RewriteArguments& arguments) {
  return betweenAppends(arguments, [&] { return recoverOnce(arguments); });
}

}  // namespace poppack::tools
