#pragma once

#include <string>
#include <vector>

#include "messages.hpp"
#include "poppack/section.hpp"
#include "transfer.hpp"

namespace poppack::convert {

struct OutgoingTensor {
  std::string name;
  TensorInfo info;
  /// Those that have not yet found a place in the output.
  Attributes attributes;
  Section section;

  [[noreturn]] void refuse(std::string_view why) const {
    fail(ErrorCode::Unsupported, "{} is {}: {}", tensorCalled(name), info.toString(), why);
  }
};

/// What there is to export. A format removes the attributes and remainders that it carries over,
/// and the user is told of the rest.
struct ExportJob {
  std::vector<OutgoingTensor> tensors{};
  Attributes attributes{};
  /// In file order.
  std::vector<Section> remainders{};
  Notes notes{};
};

/// The output, from start to end.
using FilePieces = std::vector<Transfer>;

}  // namespace poppack::convert
