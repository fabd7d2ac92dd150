#include "plan.hpp"

#include "common/files.hpp"
#include "os/files/file_status.hpp"

namespace poppack::tools {
namespace {

SectionId add(Writer& writer, const PlannedSection& section,
              const std::vector<SectionId>& earlier) {
  const Descriptor& descriptor = section.descriptor;
  if (section.aliasOf) return writer.addAlias(descriptor, earlier[*section.aliasOf], section.info);
  if (section.kind == Kind::Metadata) return writer.addMetadata(descriptor, section.metadata);
  const Payload payload =
      Payload::from(section.opened ? Input(section.opened) : Input(inputPath(section.file)));
  return writer.add(section.kind, descriptor, section.info, payload, section.options);
}

}  // namespace

std::uint64_t Plan::size() const {
  std::uint64_t total = 0;
  for (const PlannedSection& section : sections) {
    if (section.file.empty()) continue;
    const std::optional<os::FileStatus> status = os::statusOf(inputPath(section.file));
    if (!status || status->type != os::FileType::Regular) return 0;
    total += status->size;
  }
  return total;
}

void Plan::writeTo(Writer& writer) const {
  std::vector<SectionId> written;
  for (const PlannedSection& section : sections) {
    try {
      written.push_back(add(writer, section, written));
    } catch (const Error& error) {
      if (section.origin.empty()) throw;
      throw Error(error.code(), section.origin + ": " + error.what());
    }
  }
}

}  // namespace poppack::tools
