#pragma once

#include <set>
#include <vector>

#include "convert/common/contents.hpp"
#include "convert/common/messages.hpp"
#include "convert/common/transfer.hpp"

namespace poppack::convert {

/// The format of a section that holds one file as it was.
inline constexpr const char* kFileFormat = "file";

/// The segment that an import will write. Making one reads headers, and no tensor.
struct ImportPlan {
  struct Item {
    Descriptor descriptor;
    /// With one, it is a tensor.
    std::optional<TensorInfo> info;
    Transfer payload;
    Kind kindWithoutInfo = Kind::Opaque;
  };

  Attributes attributes{};
  std::vector<Item> items{};
  Notes notes{};
  /// The files of a folder that the items are enough to rebuild.
  std::set<std::string> keptFiles{};
  /// Those that are a part of the model, but that the items cannot rebuild.
  std::set<std::string> neededFiles{};

  void add(const StoredTensor& tensor, const Region& file, bool isSeekCheap = false) {
    const Shape& shape = tensor.info.shape;
    items.push_back({{.name = tensor.name, .attributes = tensor.attributes},
                     tensor.info,
                     {file.slice(tensor.offset, tensor.info.byteSize()),
                      tensor.columnMajor ? Shape(shape.rbegin(), shape.rend()) : Shape(),
                      tensor.bigEndianWords, isSeekCheap}});
  }
};

}  // namespace poppack::convert
