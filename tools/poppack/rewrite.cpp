#include "poppack/rewrite.hpp"

#include <fmt/format.h>

#include "common/console.hpp"
#include "common/files.hpp"
#include "common/output.hpp"
#include "common/progress.hpp"
#include "common/text.hpp"
#include "in_place.hpp"
#include "os/files/file_status.hpp"
#include "selection.hpp"
#include "support/path_text.hpp"
#include "trim.hpp"
#include "verbs.hpp"

namespace poppack::tools {
namespace {

enum class Result { Whole, Delta };

// `opened` stands for the only input, if that cannot be opened again.
Exit rewrite(const RewriteArguments& arguments, decltype(poppack::repack)& copy,
             Result result = Result::Whole, const std::optional<Input>& opened = {}) {
  requireStandardInputOnce(arguments.inputs);
  // Before the inputs, so that it notices if the file is replaced once they are open. Opening any
  // other kind of output may wait.
  const auto open = [&] { return openPoppackOutput(arguments.destination, arguments); };
  const auto replaced =
      os::hasType(toPath(arguments.destination), os::FileType::Regular) ? open() : nullptr;
  std::vector<Input> inputs;
  inputs.reserve(arguments.inputs.size());
  for (const std::string& name : arguments.inputs)
    inputs.push_back(opened ? *opened : seekableInput(name));
  const ReaderOptions reading = arguments.reading();
  const Reader reader(inputs, reading);

  RewriteOptions options{.keep = selectionOf(arguments, reader),
                         .deduplicate = arguments.deduplicate,
                         .writer = arguments.writing(),
                         .allowSplitPrograms = arguments.allowSplitPrograms};
  if (result == Result::Delta) {
    options.writer.compression = arguments.compression.value_or(Compression::Zstd);
    options.writer.bases = reading.bases;
  }
  ProgressBar progress("copying");
  if (arguments.trimFatbins) {
    mergeTrimmed(reader, replaced ? replaced : open(), options, arguments.devices());
  } else {
    copy(reader, replaced ? replaced : open(), options);
  }
  return Exit::Fine;
}

Exit recoverOnce(const RewriteArguments& arguments) {
  const Input input = seekableInput(arguments.inputs.front());
  const ReaderOptions reading = arguments.reading();
  const WriterOptions writing = arguments.writing();
  const Recovery recovery = [&] {
    ProgressBar progress("checking and copying");
    return recover(input, openPoppackOutput(arguments.destination, arguments), writing, reading);
  }();
  // Standard output may be the file itself.
  for (const std::string& loss : recovery.dropped) printError(fmt::format("dropped: {}\n", loss));
  const std::size_t losses = recovery.dropped.size();
  printError(
      fmt::format("recovered {}{}\n", counted(recovery.sectionsKept, "section"),
                  losses == 0 ? "" : ", and lost the " + counted(losses, "item") + " above"));
  return recovery.dropped.empty() ? Exit::Fine : Exit::RecoveredWithLoss;
}

}  // namespace

Exit repackFile(const RewriteArguments& arguments) {
  // Only the search for a device's best variant has to settle a conflict.
  if (arguments.onConflict != OnConflict::Error && arguments.devices().empty()) {
    throw UsageError("repack keeps both sides of a conflict; to keep one, use merge");
  }
  const std::string& name = arguments.inputs.front();
  std::optional<Input> opened;
  if (!arguments.devices().empty()) {
    const BinaryInput input = openBinary(name, arguments);
    const bool isCode = input.type != BinaryInput::Type::Poppack;
    // The library does not see the input here, and so cannot protect it.
    const bool isInPlace =
        arguments.destination != "-" &&
        (name == arguments.destination || isSameFile(name, arguments.destination));
    if (isInPlace && (isCode ? !arguments.output.atomic : arguments.trimFatbins)) {
      throw UsageError("this cannot be done in place; write to another file");
    }
    if (isCode) return trimCode(input, arguments);
    if (isPipe(name)) opened = input.input;
  } else if (arguments.trimFatbins) {
    throw UsageError("--trim-fatbins needs a --device");
  }
  try {
    return betweenAppends(
        arguments, [&] { return rewrite(arguments, poppack::repack, Result::Whole, opened); });
  } catch (const Error& error) {
    if (error.code() != ErrorCode::NotPoppack || !arguments.devices().empty()) throw;
    throw Error(error.code(),
                fmt::format("{}; to trim a fatbin or a bundle, give --device", error.what()));
  }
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
