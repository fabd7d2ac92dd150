#include "model/tensor_checks.hpp"

#include "container/read/segment.hpp"
#include "support/fail.hpp"

namespace poppack::detail {

void requireKind(const Section& section, Kind kind) {
  if (section.kind() == kind) return;
  failAt(section, ErrorCode::Mismatch, fmt::format("it is not a {}", toString(kind)));
}

void requireInfo(const Section& section, const TensorInfo& info, std::string_view whose) {
  const TensorInfo stored = section.tensorInfo();
  if (stored == info) return;
  failAt(section, ErrorCode::Mismatch,
         fmt::format("it is {}, but {} is {}", stored.toString(), whose, info.toString()));
}

void requireRoom(const Section& section, std::uint64_t size) {
  if (size == section.size()) return;
  const std::uint32_t groups = section.descriptor().replicaGroups;
  failAt(section, ErrorCode::Mismatch,
         fmt::format("it has {} bytes{}, but its destination has {}", section.size(),
                     groups == 1 ? "" : fmt::format(" in {} replica groups", groups), size));
}

}  // namespace poppack::detail
