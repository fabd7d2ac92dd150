#pragma once

#include <memory>
#include <string>
#include <vector>

#include "convert/common/messages.hpp"
#include "convert/common/transfer.hpp"
#include "poppack/convert.hpp"
#include "support/read_ahead.hpp"

namespace poppack::convert {

[[noreturn]] inline void refuse(const NamedTensor& tensor, std::string_view why) {
  fail(ErrorCode::Unsupported, "{} is {}: {}", tensorCalled(tensor.name), tensor.info.toString(),
       why);
}

struct OutgoingTensor : NamedTensor {
  /// Those that have not yet found a place in the output.
  Attributes attributes;
  Section section;
};

/// What there is to export. A format removes the attributes and remainders that it carries over,
/// and the user is told of the rest.
struct ExportJob {
  std::vector<OutgoingTensor> tensors{};
  Attributes attributes{};
  /// In file order.
  std::vector<Section> remainders{};
  Notes notes{};
  std::shared_ptr<detail::ReadAhead> payloads;

  /// Call it in the order of the output, so that small tensors are loaded together.
  Region payloadOf(const OutgoingTensor& tensor) const {
    return {tensor.section.size(),
            [from = payloads, place = payloads->add(tensor.section)](
                std::uint64_t offset, MutableBytes out) { from->read(place, offset, out); }};
  }
};

/// The output, from start to end.
using FilePieces = std::vector<Transfer>;

}  // namespace poppack::convert
