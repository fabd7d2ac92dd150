#include "poppack/tensor_info.hpp"

#include <algorithm>
#include <array>

#include "base/fail.hpp"

namespace poppack {
namespace {

using namespace detail;

struct StandardType {
  std::string_view name;
  std::uint32_t blockElements;
  std::uint32_t blockBytes;
};

// In the order of ElementType::Standard.
// clang-format off
constexpr auto kStandardTypes = std::to_array<StandardType>({
    {"bool", 1, 1},
    {"i1", 8, 1}, {"i2", 4, 1}, {"i4", 2, 1},
    {"i8", 1, 1}, {"i16", 1, 2}, {"i32", 1, 4}, {"i64", 1, 8},
    {"u1", 8, 1}, {"u2", 4, 1}, {"u4", 2, 1},
    {"u8", 1, 1}, {"u16", 1, 2}, {"u32", 1, 4}, {"u64", 1, 8},
    {"f16", 1, 2}, {"bf16", 1, 2}, {"f32", 1, 4}, {"f64", 1, 8},
    {"c32", 1, 4}, {"c64", 1, 8}, {"c128", 1, 16},
    {"f8e3m4", 1, 1}, {"f8e4m3", 1, 1}, {"f8e4m3b11fnuz", 1, 1}, {"f8e4m3fn", 1, 1},
    {"f8e4m3fnuz", 1, 1}, {"f8e5m2", 1, 1}, {"f8e5m2fnuz", 1, 1}, {"f8e8m0fnu", 1, 1},
    {"f6e2m3fn", 4, 3}, {"f6e3m2fn", 4, 3}, {"f4e2m1fn", 2, 1},
});
// clang-format on
static_assert(kStandardTypes.size() == ElementType::F4E2M1FN + 1);

std::optional<ElementType::Standard> findStandard(std::string_view name) noexcept {
  const auto* found = std::ranges::find(kStandardTypes, name, &StandardType::name);
  if (found == kStandardTypes.end()) return std::nullopt;
  return static_cast<ElementType::Standard>(found - kStandardTypes.begin());
}

[[noreturn]] void failTooLarge(const TensorInfo& info) {
  fail(ErrorCode::InvalidArgument, "the size of ", info.toString(), " does not fit in 64 bits");
}

}  // namespace

ElementType::ElementType(Standard type)
    : name_(kStandardTypes.at(type).name),
      blockElements_(kStandardTypes[type].blockElements),
      blockBytes_(kStandardTypes[type].blockBytes) {}

ElementType::ElementType(std::string name, std::uint32_t blockElements, std::uint32_t blockBytes)
    : name_(std::move(name)), blockElements_(blockElements), blockBytes_(blockBytes) {
  if (name_.empty() || blockElements == 0 || blockBytes == 0) {
    fail(ErrorCode::InvalidArgument, "an element type needs a name and block sizes above zero");
  }
  if (const auto type = standard(); type && (blockElements != kStandardTypes[*type].blockElements ||
                                             blockBytes != kStandardTypes[*type].blockBytes)) {
    fail(ErrorCode::InvalidArgument, "element type ", name_, " cannot have ", blockElements,
         " elements in ", blockBytes, " bytes");
  }
}

ElementType ElementType::fromName(std::string_view name) {
  if (const auto type = findStandard(name)) return *type;
  fail(ErrorCode::InvalidArgument, quote(name), " is not one of the element types ",
       join(kStandardTypes, ", ", [](const StandardType& type) { return type.name; }));
}

std::optional<ElementType::Standard> ElementType::standard() const noexcept {
  return findStandard(name_);
}

std::uint64_t TensorInfo::elementCount() const {
  if (std::ranges::find(shape, 0) != shape.end()) return 0;
  std::uint64_t count = 1;
  for (const std::uint64_t extent : shape) {
    if (__builtin_mul_overflow(count, extent, &count)) failTooLarge(*this);
  }
  return count;
}

std::uint64_t TensorInfo::byteSize() const {
  const std::uint64_t count = elementCount();
  const std::uint64_t perBlock = type.blockElements();
  const std::uint64_t lastBlock = (count % perBlock * type.blockBytes() + perBlock - 1) / perBlock;
  std::uint64_t size = 0;
  if (__builtin_mul_overflow(count / perBlock, type.blockBytes(), &size) ||
      __builtin_add_overflow(size, lastBlock, &size)) {
    failTooLarge(*this);
  }
  return size;
}

std::string TensorInfo::toString() const {
  const auto number = [](std::uint64_t extent) { return std::to_string(extent); };
  const std::string width = type.name() == "opaque" ? concat('<', type.blockBytes(), '>') : "";
  return concat(printable(type.name()), width, '[', join(shape, ", ", number), ']');
}

}  // namespace poppack
