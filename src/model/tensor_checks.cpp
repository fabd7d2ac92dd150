#include "model/tensor_checks.hpp"

#include "base/fail.hpp"
#include "container/read/segment.hpp"

namespace poppack::detail {

void requireKind(const Section& section, Kind kind) {
  if (section.kind() == kind) return;
  failAt(section, ErrorCode::Mismatch, concat("it is not a ", toString(kind)));
}

void requireInfo(const Section& section, const TensorInfo& info, std::string_view whose) {
  const TensorInfo stored = section.tensorInfo();
  if (stored == info) return;
  failAt(section, ErrorCode::Mismatch,
         concat("it is ", stored.toString(), ", but ", whose, " is ", info.toString()));
}

void requireRoom(const Section& section, std::uint64_t size) {
  if (size == section.size()) return;
  const std::uint32_t groups = section.descriptor().replicaGroups;
  failAt(section, ErrorCode::Mismatch,
         concat("it has ", section.size(), " bytes",
                groups == 1 ? "" : concat(" in ", groups, " replica groups"),
                ", but its destination has ", size));
}

}  // namespace poppack::detail
