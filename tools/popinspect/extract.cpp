#include <algorithm>

#include "common/files.hpp"
#include "common/progress.hpp"
#include "os/files/file_status.hpp"
#include "popinspect/payload_file.hpp"
#include "popinspect/verbs.hpp"
#include "support/path_text.hpp"

namespace poppack::tools {

Exit extract(const InspectArguments& arguments) {
  const std::string& output = arguments.destination;
  const Reader reader = openReader(arguments);
  const Section section = chooseSection(reader, arguments);
  std::string destination = output;
  if (output != "-" && os::hasType(toPath(destination), os::FileType::Directory)) {
    destination = toText(toPath(output) / toPath(safeFileName(section)));
    if (const auto old = os::linkStatusOf(toPath(destination));
        old && old->type == os::FileType::Link) {
      throw Error(ErrorCode::Io, destination + ": a link could lead out of the folder");
    }
  }
  const auto isDestination = [&](const std::string& file) { return isSameFile(file, destination); };
  if (output != "-" &&
      (isDestination(arguments.file) || std::ranges::any_of(arguments.bases, isDestination))) {
    throw UsageError(destination + " is the file being read, and would be lost");
  }
  ProgressBar progress("extracting", section.size());
  detail::ReadAhead payloads(reader);
  writePayload(payloads, payloads.add(section), *openOutput(destination, arguments.output));
  return Exit::Fine;
}

}  // namespace poppack::tools
