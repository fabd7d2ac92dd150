#include <algorithm>

#include "common/console.hpp"
#include "common/files.hpp"
#include "common/progress.hpp"
#include "common/text.hpp"
#include "popinspect/verbs.hpp"
#include "poppack/stream_reader.hpp"

namespace poppack::tools {
namespace {

std::uint64_t expectedSize(const Input& input) {
  try {
    return storedPayloadSize(Reader(input).sections());
  } catch (const Error& error) {
    if (error.code() == ErrorCode::Io) throw;
    return 0;  // Going forward finds the first fault, and says where it is.
  }
}

void verifyFile(const std::string& file, ReaderOptions options) {
  const bool streams = isPipe(file) && !options.trustedKeys;
  const Input input = streams ? Input(inputPath(file)) : seekableInput(file);
  ProgressBar progress("verifying", streams ? 0 : expectedSize(input));
  options.onProgress = progress.callback();
  verify(input, options);
}

}  // namespace

Exit verifyFiles(const VerifyArguments& arguments) {
  requireStandardInputOnce(arguments.files);
  const ReaderOptions options{.threads = arguments.threads,
                              .trustedKeys = trustIn(arguments.keyFiles),
                              .bases = baseInputs(arguments.bases)};
  Exit status = Exit::Fine;
  for (const std::string& file : arguments.files) {
    status = std::max(status, reportingErrors([&] {
                        verifyFile(file, options);
                        print("{}: OK{}\n", quotedIfUnsafe(shownName(file)),
                              options.trustedKeys ? ", signed by a trusted key" : "");
                        return Exit::Fine;
                      }));
  }
  return status;
}

}  // namespace poppack::tools
