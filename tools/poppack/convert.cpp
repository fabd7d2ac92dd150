#include "poppack/convert.hpp"

#include "common/files.hpp"
#include "common/progress.hpp"
#include "common/text.hpp"
#include "hub_import.hpp"
#include "os/files/paths.hpp"
#include "output.hpp"
#include "poppack/log.hpp"
#include "poppack/remote.hpp"
#include "verbs.hpp"

namespace poppack::tools {
namespace {

// The notes come once the bar has erased itself.
Exit converting(const char* label, const auto& work) {
  const std::vector<std::string> notes = [&] {
    const ProgressBar bar(label);
    return work();
  }();
  for (const std::string& note : notes) logWarning(note);
  return Exit::Fine;
}

// A conversion may leave things out, and they would then be gone for good.
void refuseToReplaceInput(const std::string& input, const std::string& output) {
  if (output != "-" && isSameFile(input, output)) {
    throw UsageError("the output " + quote(output) + " is the input itself");
  }
}

// An import leaves out the Poppack files in a folder.
void refuseToReplaceFileOfFolder(const std::filesystem::path& folder, const std::string& output) {
  const std::filesystem::path path = os::absolutePath(output);
  const std::optional<os::FileStatus> status = os::statusOf(folder);
  if (!status || path.extension() == ".pop" || !os::exists(path)) return;
  for (auto above = path.parent_path(); above.has_relative_path(); above = above.parent_path()) {
    if (os::leadsTo(above, status->id))
      throw UsageError("the output " + quote(output) + " is one of the folder's own files");
  }
}

convert::Format chooseFormat(const ExportArguments& arguments) {
  const std::string extension = extensionOf(arguments.output);
  if (const auto format = convert::formatNamed(arguments.format.value_or(extension)))
    return *format;
  throw UsageError(
      (arguments.format ? quote(*arguments.format) + " is not a format"
                        : quote(shownName(arguments.output)) + " does not end in a format") +
      ": --format takes safetensors, gguf, npy or npz; for a folder, end the name with /");
}

}  // namespace

Exit importFile(const ImportArguments& arguments) {
  refuseToReplaceInput(arguments.input, arguments.output);
  convert::ImportOptions options{arguments.name, arguments.storage.toOptions()};
  std::filesystem::path input;
  if (detail::lowerCase(std::string(detail::trimmed(arguments.input))).starts_with("hf://")) {
    const HubImport plan = planHubImport(arguments.input);
    input = plan.url;
    options.files = plan.files;
    options.leaveOutOtherWeights = true;
    options.open = [](const std::filesystem::path& url) { return remote::open(url.native()); };
  } else {
    input = inputPath(arguments.input);
    refuseToReplaceFileOfFolder(input, arguments.output);
  }
  return converting("importing", [&] {
    return convert::importFile(input, openPoppackOutput(arguments.output, arguments.storage),
                               options);
  });
}

Exit exportFile(const ExportArguments& arguments) {
  const bool isFolder =
      !arguments.format && !remote::isUrl(arguments.output) &&
      (arguments.output.ends_with('/') || (extensionOf(arguments.output).empty() &&
                                           os::hasType(arguments.output, os::FileType::Directory)));
  const auto format = isFolder ? convert::Format::Safetensors : chooseFormat(arguments);
  refuseToReplaceInput(arguments.input, arguments.output);
  for (const std::string& base : arguments.bases) refuseToReplaceInput(base, arguments.output);
  Scope scope{arguments.program};
  if (arguments.target) scope.targets = {parseTarget(*arguments.target)};
  const Reader reader(seekableInput(arguments.input), {.onConflict = arguments.onConflict,
                                                       .trustedKeys = trustIn(arguments.keyFiles),
                                                       .bases = baseInputs(arguments.bases)});
  return converting("exporting", [&] {
    const convert::ExportOptions options{arguments.tensors, scope, arguments.commit.sync,
                                         arguments.commit.atomic};
    if (isFolder) return convert::exportFolder(reader, arguments.output, options);
    return convert::exportFile(reader, openBinaryOutput(arguments.output, arguments.commit), format,
                               options);
  });
}

}  // namespace poppack::tools
