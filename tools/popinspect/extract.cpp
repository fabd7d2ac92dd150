#include "common/files.hpp"
#include "popinspect/payload_file.hpp"
#include "popinspect/verbs.hpp"

namespace poppack::tools {

namespace fs = std::filesystem;

Exit extract(const SectionChoice& choice, const std::string& output) {
  const Section section = openSection(choice);
  std::error_code ignored;
  fs::path destination = output;
  if (output != "-" && fs::is_directory(destination, ignored)) {
    destination /= safeFileName(section);
    if (fs::is_symlink(destination, ignored)) {
      throw Error(ErrorCode::Io, destination.string() + ": a link could lead out of the folder");
    }
  }
  if (output != "-" && isSameFile(choice.file, destination)) {
    throw UsageError(destination.string() + " is the file being read, and would be lost");
  }
  ProgressBar progress("extracting", section.size());
  writePayload(section, *openOutput(destination), progress);
  return Exit::Fine;
}

}  // namespace poppack::tools
