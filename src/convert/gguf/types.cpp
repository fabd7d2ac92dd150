#include "convert/gguf/types.hpp"

#include <algorithm>
#include <array>

#include "convert/common/messages.hpp"

namespace poppack::convert {
namespace {

struct GgmlType {
  std::uint32_t number;
  std::string_view name;
  std::uint32_t blockElements;
  std::uint32_t blockBytes;

  ElementType elementType() const {
    return ElementType(std::string(name), blockElements, blockBytes);
  }
};

constexpr GgmlType kWideQ81{9, "gguf.q8_1", 32, 40};

// clang-format off
constexpr auto kGgmlTypes = std::to_array<GgmlType>({
    {0, "f32", 1, 4}, {1, "f16", 1, 2}, {28, "f64", 1, 8}, {30, "bf16", 1, 2},
    {24, "i8", 1, 1}, {25, "i16", 1, 2}, {26, "i32", 1, 4}, {27, "i64", 1, 8},
    {41, "gguf.q1_0", 128, 18},    {42, "gguf.q2_0", 64, 18},
    {2, "gguf.q4_0", 32, 18},      {3, "gguf.q4_1", 32, 20},
    {6, "gguf.q5_0", 32, 22},      {7, "gguf.q5_1", 32, 24},
    {8, "gguf.q8_0", 32, 34},      {9, "gguf.q8_1", 32, 36},     kWideQ81,
    {10, "gguf.q2_k", 256, 84},    {11, "gguf.q3_k", 256, 110},  {12, "gguf.q4_k", 256, 144},
    {13, "gguf.q5_k", 256, 176},   {14, "gguf.q6_k", 256, 210},  {15, "gguf.q8_k", 256, 292},
    {19, "gguf.iq1_s", 256, 50},   {29, "gguf.iq1_m", 256, 56},
    {16, "gguf.iq2_xxs", 256, 66}, {17, "gguf.iq2_xs", 256, 74}, {22, "gguf.iq2_s", 256, 82},
    {18, "gguf.iq3_xxs", 256, 98}, {21, "gguf.iq3_s", 256, 110},
    {20, "gguf.iq4_nl", 32, 18},   {23, "gguf.iq4_xs", 256, 136},
    {34, "gguf.tq1_0", 256, 54},   {35, "gguf.tq2_0", 256, 66},
    {39, "gguf.mxfp4", 32, 17},    {40, "gguf.nvfp4", 64, 36},
});
// clang-format on

// The f16 scales of a block are all that has a byte order.
struct BlockScales {
  std::string_view type;
  std::uint64_t offset;
  std::uint64_t count;
};

// The types that gguf-convert-endian converts.
constexpr auto kBlockScales = std::to_array<BlockScales>({
    {"gguf.q4_0", 0, 1},
    {"gguf.q8_0", 0, 1},
    {"gguf.q4_k", 0, 2},
    {"gguf.q6_k", 208, 1},
    {"gguf.mxfp4", 0, 0},
    {"gguf.nvfp4", 0, 0},
});

}  // namespace

ElementType ggufElementType(std::uint32_t number) {
  const auto* found = std::ranges::find(kGgmlTypes, number, &GgmlType::number);
  if (found == kGgmlTypes.end()) {
    fail(ErrorCode::Unsupported, "its type, number {}, is unknown or retired", number);
  }
  return found->elementType();
}

std::optional<std::uint32_t> ggufTypeNumber(const ElementType& type) {
  for (const GgmlType& known : kGgmlTypes) {
    if (known.name == type.name() && known.elementType() == type) return known.number;
  }
  return std::nullopt;
}

ElementType wideQ81() { return kWideQ81.elementType(); }

Words ggufBigEndianWords(const TensorInfo& info) {
  const ElementType& type = info.type;
  Words blocks{0, info.elementCount() / type.blockElements(), type.blockBytes()};
  if (type.blockElements() == 1) return blocks;
  const auto* scales = std::ranges::find(kBlockScales, type.name(), &BlockScales::type);
  if (scales == kBlockScales.end()) {
    fail(ErrorCode::Unsupported, "the file is big-endian, and {} has no agreed form in that order",
         type.name());
  }
  blocks.fields.push_back({scales->offset, scales->count, 2});
  return blocks;
}

bool hasWholeBlocks(const TensorInfo& info) {
  return (info.shape.empty() ? 1 : info.shape.back()) % info.type.blockElements() == 0;
}

}  // namespace poppack::convert
