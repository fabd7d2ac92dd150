#include <algorithm>

#include "common/files.hpp"
#include "os/files/file_status.hpp"
#include "popinspect/payload_file.hpp"
#include "popinspect/verbs.hpp"

namespace poppack::tools {

namespace fs = std::filesystem;

Exit extract(const SectionChoice& choice, const std::string& output, const OutputArguments& how) {
  const Reader reader = openReader(choice);
  const Section section = chooseSection(reader, choice);
  fs::path destination = output;
  if (output != "-" && os::hasType(destination, os::FileType::Directory)) {
    destination /= safeFileName(section);
    if (const auto old = os::linkStatusOf(destination); old && old->type == os::FileType::Link) {
      throw Error(ErrorCode::Io, destination.string() + ": a link could lead out of the folder");
    }
  }
  const auto isDestination = [&](const std::string& file) { return isSameFile(file, destination); };
  if (output != "-" &&
      (isDestination(choice.file) || std::ranges::any_of(choice.bases, isDestination))) {
    throw UsageError(destination.string() + " is the file being read, and would be lost");
  }
  ProgressBar progress("extracting", section.size());
  detail::ReadAhead payloads(reader);
  writePayload(payloads, payloads.add(section), *openOutput(destination, how), progress);
  return Exit::Fine;
}

}  // namespace poppack::tools
