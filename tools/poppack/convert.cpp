#include "poppack/convert.hpp"

#include "common/files.hpp"
#include "common/progress.hpp"
#include "common/text.hpp"
#include "poppack/log.hpp"
#include "verbs.hpp"

namespace poppack::tools {
namespace {

// The notes come once the bar has erased itself.
Exit converting(const char* label, const auto& work) {
  const std::vector<std::string> notes = [&] {
    ProgressBar bar(label);
    std::uint64_t shown = 0;
    return work([&](std::uint64_t done, std::uint64_t total) {
      bar.setTotal(total);
      bar.advance(done - std::exchange(shown, done));
    });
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

convert::Format chooseFormat(const ExportArguments& arguments) {
  const std::string extension = localPath(arguments.output).extension();
  if (const auto format = convert::formatNamed(arguments.format.value_or(extension)))
    return *format;
  throw UsageError((arguments.format ? quote(*arguments.format) + " is not a format"
                                     : quote(arguments.output) + " does not end in a format") +
                   ": --format takes safetensors, gguf, npy or npz");
}

}  // namespace

Exit importFile(const ImportArguments& arguments) {
  // Otherwise a slip, such as `import` for `export`, makes a file that lies about its format.
  if (convert::formatNamed(localPath(arguments.output).extension().native())) {
    throw UsageError("import writes a Poppack file, and " + quote(arguments.output) +
                     " is named for another format; import to a .pop file, then export that");
  }
  refuseToReplaceInput(arguments.input, arguments.output);
  return converting("importing", [&](const convert::OnProgress& onProgress) {
    return convert::importFile(inputPath(arguments.input),
                               openBinaryOutput(arguments.output, arguments.storage.atomic),
                               {arguments.name, arguments.storage.toOptions(), onProgress});
  });
}

Exit exportFile(const ExportArguments& arguments) {
  const convert::Format format = chooseFormat(arguments);
  refuseToReplaceInput(arguments.input, arguments.output);
  Scope scope{arguments.program};
  if (arguments.target) scope.device = parseTarget(*arguments.target);
  const Reader reader(seekableInput(arguments.input), {.onConflict = arguments.onConflict});
  return converting("exporting", [&](const convert::OnProgress& onProgress) {
    return convert::exportFile(reader, *openBinaryOutput(arguments.output, arguments.atomic),
                               format, {arguments.tensors, scope, onProgress});
  });
}

}  // namespace poppack::tools
