#include <fmt/core.h>

#include <algorithm>

#include "common/files.hpp"
#include "common/progress.hpp"
#include "common/text.hpp"
#include "popinspect/verbs.hpp"
#include "poppack/stream_reader.hpp"

namespace poppack::tools {
namespace {

std::uint64_t expectedSize(const std::string& file) {
  if (isPipe(file)) return 0;
  try {
    return storedPayloadSize(Reader(inputPath(file)).sections());
  } catch (const Error&) {
    return 0;  // Going forward finds the first fault, and says where it is.
  }
}

void verifyFile(const std::string& file, unsigned threads) {
  ProgressBar progress("verifying", expectedSize(file));
  verify(inputPath(file), {.threads = threads, .onProgress = progress.callback()});
}

}  // namespace

Exit verifyFiles(const std::vector<std::string>& files, unsigned threads) {
  requireStandardInputOnce(files);
  Exit status = Exit::Fine;
  for (const std::string& file : files) {
    status = std::max(status, reportingErrors([&] {
                        verifyFile(file, threads);
                        fmt::print("{}: OK\n", printable(file));
                        return Exit::Fine;
                      }));
  }
  return status;
}

}  // namespace poppack::tools
