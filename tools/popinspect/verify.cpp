#include <algorithm>
#include <system_error>

#include "common/console.hpp"
#include "common/files.hpp"
#include "common/json_writer.hpp"
#include "common/progress.hpp"
#include "common/text.hpp"
#include "popinspect/verbs.hpp"
#include "poppack/probe.hpp"
#include "poppack/stream_reader.hpp"

namespace poppack::tools {
namespace {

bool isStreamed(const std::string& file, const ReaderOptions& options) {
  return isPipe(file) && !options.trustedKeys;
}

Input inputToVerify(const std::string& file, const ReaderOptions& options) {
  return isStreamed(file, options) ? Input(inputPath(file)) : seekableInput(file);
}

std::string verifyInput(const Input& input, bool /*streams*/, const ReaderOptions& options) {
  const ProgressBar progress("verifying");
  return verify(input, options);
}

// The same errno may be that of a base, or of $TMPDIR.
bool isMissing(const std::string& file, const Error& error) {
  if (error.systemError() != std::errc::no_such_file_or_directory || isPipe(file)) return false;
  const std::optional<Error> own = probe(seekableInput(file)).error;
  return own && own->systemError() == error.systemError();
}

const char* statusFor(const Error& error) {
  switch (error.code()) {
    case ErrorCode::NotPoppack:
    case ErrorCode::Truncated:
    case ErrorCode::Corrupt: return "damaged";
    case ErrorCode::Untrusted: return "untrusted";
    default: return "unchecked";
  }
}

// A script may well sign what is "unsigned", so that is said only of a file that is also intact.
void refineRefusal(const Input& input, ReaderOptions options, Attributes& verdict) {
  options.trustedKeys = nullptr;
  options.allowUnsigned = true;
  verifyInput(input, /*streams=*/false, options);
  if (std::ranges::none_of(Reader(input, options).segments(), &SegmentInfo::holdsSignatures)) {
    verdict["status"] = "unsigned";
  }
}

// A recovered file is intact, and yet not what was saved. A pipe cannot be asked afterwards.
bool isIncomplete(const Input& input, bool streams) {
  return !streams && std::ranges::any_of(Reader(input, {.allowUnsigned = true}).segments(),
                                         &SegmentInfo::isIncomplete);
}

Exit printVerdict(const std::string& file, const ReaderOptions& options) {
  Attributes verdict{{"file", quotedIfUnsafe(shownName(file))}, {"status", "ok"}};
  const auto noteFailure = [&](const Error& error) {
    verdict["status"] = isMissing(file, error) ? "missing" : statusFor(error);
    verdict["error"] = toString(error.code());
    verdict["message"] = quotedIfUnsafe(error.what());
  };
  try {
    const Input input = inputToVerify(file, options);
    try {
      const std::string key = verifyInput(input, isStreamed(file, options), options);
      if (options.trustedKeys) verdict["signed_by"] = key;
      if (isIncomplete(input, isStreamed(file, options))) verdict["incomplete"] = true;
    } catch (const Error& error) {
      if (error.code() != ErrorCode::Untrusted) throw;
      noteFailure(error);
      refineRefusal(input, options, verdict);
    }
  } catch (const Error& error) {
    noteFailure(error);
  }
  JsonObjectWriter json(printText);
  for (const auto& [name, value] : verdict) json.addMember(name, value);
  json.finish();
  return verdict.contains("error") ? Exit::Failed : Exit::Fine;
}

Exit printIfFine(const std::string& file, const ReaderOptions& options) {
  const Input input = inputToVerify(file, options);
  const bool streams = isStreamed(file, options);
  const std::string key = verifyInput(input, streams, options);
  print("{}: OK{}{}\n", quotedIfUnsafe(shownName(file)),
        options.trustedKeys ? ", signed by a trusted key, " + key : "",
        isIncomplete(input, streams) ? ", but recovered from a file that lost sections" : "");
  return Exit::Fine;
}

}  // namespace

Exit verifyFiles(const VerifyArguments& arguments) {
  requireStandardInputOnce(arguments.files);
  const ReaderOptions options{.threads = arguments.threads,
                              .trustedKeys = trustIn(arguments.keyFiles),
                              .bases = baseInputs(arguments.bases)};
  const auto check = arguments.json ? printVerdict : printIfFine;
  Exit status = Exit::Fine;
  for (const std::string& file : arguments.files) {
    status = std::max(status, reportingErrors([&] { return check(file, options); }));
  }
  return status;
}

}  // namespace poppack::tools
