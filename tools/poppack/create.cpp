#include "common/files.hpp"
#include "common/progress.hpp"
#include "common/text.hpp"
#include "plan.hpp"
#include "verbs.hpp"

namespace poppack::tools {
namespace {

PlannedSection fromFlag(Kind kind, const std::string& value, Descriptor descriptor) {
  const std::size_t equals = value.find('=');
  if (equals == 0 || equals == std::string::npos || equals + 1 == value.size()) {
    throw UsageError("--" + toString(kind) + " takes NAME=PATH, not " + quote(value));
  }
  descriptor.name = value.substr(0, equals);
  return {.kind = kind, .descriptor = std::move(descriptor), .file = value.substr(equals + 1)};
}

Plan planOf(const CreateArguments& arguments) {
  std::optional<Hash> hash;
  if (arguments.hash) hash = parseHash(*arguments.hash);
  if (arguments.executables.empty()) {
    if (!arguments.format.empty() || !arguments.target.empty()) {
      throw UsageError("--format and --target need an --executable");
    }
    if (hash && (arguments.program.empty() || arguments.opaques.empty())) {
      throw UsageError("--hash needs an --executable, or an --opaque and its --program");
    }
  }
  const Descriptor executable{
      .format = arguments.format, .target = parseTarget(arguments.target), .hash = hash};
  const Descriptor opaque{.program = arguments.program,
                          .hash = arguments.executables.empty() ? hash : std::nullopt};
  Plan plan;
  for (const std::string& value : arguments.executables) {
    plan.sections.push_back(fromFlag(Kind::Executable, value, executable));
  }
  for (const std::string& value : arguments.opaques) {
    plan.sections.push_back(fromFlag(Kind::Opaque, value, opaque));
  }
  std::vector<std::string> files;
  for (const PlannedSection& section : plan.sections) files.push_back(section.file);
  requireStandardInputOnce(files);
  return plan;
}

}  // namespace

Exit create(const CreateArguments& arguments) {
  const Plan plan = planOf(arguments);
  ProgressBar progress("writing", plan.size());
  WriterOptions options = arguments.storage.toOptions();
  options.attributes = plan.attributes;
  options.onProgress = progress.callback();
  Writer writer(openBinaryOutput(arguments.file), options);
  plan.writeTo(writer);
  writer.close();
  return Exit::Fine;
}

}  // namespace poppack::tools
