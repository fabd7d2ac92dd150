#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "convert/common/byte_order.hpp"
#include "poppack/attribute.hpp"
#include "poppack/tensor_info.hpp"

namespace poppack::convert {

/// A tensor as a header describes it.
struct StoredTensor {
  std::string name;
  TensorInfo info;
  std::uint64_t offset = 0;  ///< In the file.
  Attributes attributes{};
  bool columnMajor = false;
  Words bigEndianWords{};
};

/// What the header of a safetensors, GGUF or .npy file says.
struct Contents {
  std::vector<StoredTensor> tensors{};
  Attributes attributes{};
  /// Where the format's own bytes end. Others may follow.
  std::uint64_t end = 0;
};

void checkRank(std::size_t rank);

/// TensorInfo::byteSize(), for numbers that came from a file.
std::uint64_t checkedSize(const TensorInfo& info);

/// Puts the tensors in file order and sets `end`. Throws unless they have different names and lie
/// apart, between `dataStart` and `fileSize`. Their offsets come in relative to `dataStart`.
void placeTensors(Contents& contents, std::uint64_t dataStart, std::uint64_t fileSize);

}  // namespace poppack::convert
