#include <algorithm>

#include "common/files.hpp"
#include "common/output.hpp"
#include "common/progress.hpp"
#include "common/text.hpp"
#include "folder.hpp"
#include "plan.hpp"
#include "support/cross_writer.hpp"
#include "support/path_text.hpp"
#include "verbs.hpp"

namespace poppack::tools {
namespace {

PlannedSection fromFlag(Kind kind, const std::string& value, Descriptor descriptor) {
  const std::size_t equals = toText(localPath(value)).find('=');
  if (equals == 0 || equals == std::string::npos || equals + 1 == value.size()) {
    throw UsageError("--" + toString(kind) + " takes NAME=PATH, not " + quote(value));
  }
  descriptor.name = value.substr(0, equals);
  return {.kind = kind, .descriptor = std::move(descriptor), .file = value.substr(equals + 1)};
}

PlannedSection partFromFlag(const std::string& value, const Descriptor& descriptor) {
  const std::size_t equals = value.find('=');
  const std::size_t slash = value.find('/');
  if (equals == std::string::npos || slash > equals || slash == 0 || slash + 1 == equals ||
      equals + 1 == value.size()) {
    throw UsageError("--part takes PROGRAM/NAME=PATH, not " + quote(value));
  }
  PlannedSection part = fromFlag(Kind::Executable, value.substr(slash + 1), descriptor);
  part.descriptor = asPartOf(value.substr(0, slash), part.descriptor);
  return part;
}

Plan planOf(const CreateArguments& arguments) {
  std::optional<Hash> hash;
  if (arguments.hash) hash = parseHash(*arguments.hash);
  const std::string program = arguments.program.value_or("");
  if (!program.empty() && arguments.opaques.empty())
    throw UsageError("--program needs an --opaque");
  const bool hasCode =
      !arguments.executables.empty() || !arguments.folders.empty() || !arguments.parts.empty();
  if (!hasCode) {
    if (arguments.detect && !arguments.manifest) throw UsageError("--detect needs an --executable");
    if (!arguments.format.empty() || !arguments.target.empty()) {
      throw UsageError("--format and --target need an --executable");
    }
    if (hash && program.empty()) {
      throw UsageError("--hash needs an --executable, or an --opaque and its --program");
    }
  }
  const Descriptor executable{
      .format = arguments.format, .target = parseTarget(arguments.target), .hash = hash};
  const Descriptor opaque{.program = program, .hash = hasCode ? std::nullopt : hash};
  Plan plan = arguments.manifest ? readManifest(*arguments.manifest) : Plan();
  for (const std::string& value : arguments.executables) {
    plan.sections.push_back(fromFlag(Kind::Executable, value, executable));
  }
  for (const std::string& value : arguments.parts) {
    plan.sections.push_back(partFromFlag(value, executable));
  }
  for (const std::string& value : arguments.opaques) {
    plan.sections.push_back(fromFlag(Kind::Opaque, value, opaque));
  }
  std::vector<std::string> files{arguments.manifest.value_or("")};
  for (const PlannedSection& section : plan.sections) files.push_back(section.file);
  files.push_back(arguments.signing.keyFile.value_or(""));
  requireStandardInputOnce(files);
  for (const std::string& file : files) {
    if (file != "-" && isSameFile(file, arguments.file)) {
      throw UsageError(file + " is both an input and the output");
    }
  }
  if (arguments.detect) detectLabels(plan);
  addFolders(plan, arguments, executable);
  return plan;
}

// One section of a manifest can be cross-compressed only by a Writer that is, so the others then
// have to state what they would have got.
WriterOptions optionsFor(Plan& plan, const SharedFlags& flags) {
  WriterOptions options = flags.writing();
  options.attributes = plan.attributes;
  const auto compressionOf = [](const PlannedSection& one) { return one.options.compression; };
  if (!detail::needsCrossWriter(plan.sections, compressionOf)) return options;
  for (PlannedSection& section : plan.sections) {
    if (!section.options.compression)
      section.options.compression = options.compression.value_or(Compression::None);
  }
  options.compression = Compression::Cross;
  return options;
}

Exit write(const Plan& plan, Writer writer) {
  ProgressBar progress("writing", plan.size());
  plan.writeTo(writer);
  writer.close();
  return Exit::Fine;
}

}  // namespace

Exit create(const CreateArguments& arguments) {
  Plan plan = planOf(arguments);
  WriterOptions options = optionsFor(plan, arguments);
  for (const std::string& base : arguments.bases) options.bases.push_back(seekableInput(base));
  return write(plan, Writer(openPoppackOutput(arguments.file, arguments), options));
}

Exit append(const CreateArguments& arguments) {
  if (arguments.file == "-") throw UsageError("append needs a file; to add to a pipe, use create");
  Plan plan = planOf(arguments);
  if (plan.sections.empty() && plan.attributes.empty())
    throw UsageError("there is nothing to append");
  const WriterOptions options = optionsFor(plan, arguments);
  const ReaderOptions reading = arguments.reading();
  return write(plan, [&] {
    ProgressBar progress("verifying");  // A signed append vouches for the whole file.
    return Writer::append(localPath(arguments.file), options, reading);
  }());
}

}  // namespace poppack::tools
