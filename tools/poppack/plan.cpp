#include "plan.hpp"

#include "common/files.hpp"

namespace poppack::tools {

std::uint64_t Plan::size() const {
  std::uint64_t total = 0;
  for (const PlannedSection& section : sections) {
    std::error_code unknown;
    total += std::filesystem::file_size(inputPath(section.file), unknown);
    if (unknown) return 0;
  }
  return total;
}

void Plan::writeTo(Writer& writer) const {
  for (const PlannedSection& section : sections) {
    const Payload payload = Payload::from(inputPath(section.file));
    if (section.kind == Kind::Executable) {
      writer.addExecutable(section.descriptor, payload);
    } else {
      writer.addOpaque(section.descriptor, payload);
    }
  }
}

}  // namespace poppack::tools
