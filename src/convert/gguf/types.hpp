#pragma once

#include <cstdint>
#include <optional>

#include "convert/common/byte_order.hpp"
#include "poppack/tensor_info.hpp"

namespace poppack::convert {

/// Throws Error(Unsupported) for a number that is unknown or retired.
ElementType ggufElementType(std::uint32_t number);
std::optional<std::uint32_t> ggufTypeNumber(const ElementType& type);

/// Q8_1 as the Python package up to 0.19 has it: 40 bytes to a block, where ggml has 36.
ElementType wideQ81();

/// Throws Error(Unsupported) for a block type that has no agreed big-endian form.
Words ggufBigEndianWords(const TensorInfo& info);

/// Blocks do not span rows.
bool hasWholeBlocks(const TensorInfo& info);

}  // namespace poppack::convert
