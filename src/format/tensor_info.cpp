#include "poppack/tensor_info.hpp"

#include <algorithm>
#include <array>

#include "format/tensor_rules.hpp"
#include "support/fail.hpp"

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
  // Every descriptor of a tensor comes here, so most names are ruled out without a call.
  const auto* found = std::ranges::find_if(kStandardTypes, [&](const StandardType& type) {
    return type.name.size() == name.size() && type.name.front() == name.front() &&
           type.name.back() == name.back() && type.name == name;
  });
  if (found == kStandardTypes.end()) return std::nullopt;
  return static_cast<ElementType::Standard>(found - kStandardTypes.begin());
}

[[noreturn]] void failTooLarge(const TensorInfo& info) {
  fail(ErrorCode::InvalidArgument, "the size of {} does not fit in 64 bits", info.toString());
}

std::optional<std::uint64_t> elementCountOf(std::span<const std::uint64_t> shape) noexcept {
  if (std::ranges::find(shape, 0) != shape.end()) return 0;
  std::uint64_t count = 1;
  for (const std::uint64_t extent : shape) {
    if (__builtin_mul_overflow(count, extent, &count)) return std::nullopt;
  }
  return count;
}

}  // namespace

void detail::checkElementType(std::string_view name, std::uint32_t blockElements,
                              std::uint32_t blockBytes) {
  if (name.empty() || blockElements == 0 || blockBytes == 0) {
    fail(ErrorCode::InvalidArgument, "an element type needs a name and block sizes above zero");
  }
  if (const auto type = findStandard(name);
      type && (blockElements != kStandardTypes[*type].blockElements ||
               blockBytes != kStandardTypes[*type].blockBytes)) {
    fail(ErrorCode::InvalidArgument, "element type {} cannot have {} elements in {} bytes", name,
         blockElements, blockBytes);
  }
}

std::optional<std::uint64_t> detail::byteSizeOf(std::span<const std::uint64_t> shape,
                                                std::uint32_t blockElements,
                                                std::uint32_t blockBytes) noexcept {
  const std::optional<std::uint64_t> count = elementCountOf(shape);
  if (!count) return std::nullopt;
  std::uint64_t blocks = *count;
  std::uint64_t lastBlock = 0;
  if (const std::uint64_t perBlock = blockElements; perBlock > 1) {
    lastBlock = (blocks % perBlock * blockBytes + perBlock - 1) / perBlock;
    blocks /= perBlock;
  }
  std::uint64_t size = 0;
  if (__builtin_mul_overflow(blocks, blockBytes, &size) ||
      __builtin_add_overflow(size, lastBlock, &size)) {
    return std::nullopt;
  }
  return size;
}

ElementType::ElementType(Standard type)
    : name_(kStandardTypes.at(type).name),
      blockElements_(kStandardTypes[type].blockElements),
      blockBytes_(kStandardTypes[type].blockBytes) {}

ElementType::ElementType(std::string name, std::uint32_t blockElements, std::uint32_t blockBytes)
    : name_(std::move(name)), blockElements_(blockElements), blockBytes_(blockBytes) {
  checkElementType(name_, blockElements, blockBytes);
}

ElementType ElementType::fromName(std::string_view name) {
  if (const auto type = findStandard(name)) return *type;
  fail(ErrorCode::InvalidArgument, "{} is not one of the element types {}", quote(name),
       join(kStandardTypes, ", ", [](const StandardType& type) { return type.name; }));
}

std::optional<ElementType::Standard> ElementType::standard() const noexcept {
  return findStandard(name_);
}

std::uint64_t TensorInfo::elementCount() const {
  if (const auto count = elementCountOf(shape)) return *count;
  failTooLarge(*this);
}

std::uint64_t TensorInfo::byteSize() const {
  if (const auto size = byteSizeOf(shape, type.blockElements(), type.blockBytes())) return *size;
  failTooLarge(*this);
}

std::string TensorInfo::toString() const {
  const auto number = [](std::uint64_t extent) { return std::to_string(extent); };
  const std::string width = type.name() == "opaque" ? fmt::format("<{}>", type.blockBytes()) : "";
  return fmt::format("{}{}[{}]", printable(type.name()), width, join(shape, ", ", number));
}

}  // namespace poppack
