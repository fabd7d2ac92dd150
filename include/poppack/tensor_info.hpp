#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "poppack/export.hpp"

namespace poppack {

/// The type of a tensor's elements: a name, and a size given as "blockElements() elements take
/// blockBytes() bytes", such as 1 element in 4 bytes for f32. Elements are little-endian. Elements
/// smaller than a byte are packed, low bits first.
class POPPACK_API ElementType {
 public:
  /// The types of spec/registry.md. Later releases may add more.
  // clang-format off
  enum Standard : std::uint8_t {
    Bool, I1, I2, I4, I8, I16, I32, I64, U1, U2, U4, U8, U16, U32, U64,
    F16, BF16, F32, F64, C32, C64, C128,
    F8E3M4, F8E4M3, F8E4M3B11FNUZ, F8E4M3FN, F8E4M3FNUZ, F8E5M2, F8E5M2FNUZ, F8E8M0FNU,
    F6E2M3FN, F6E3M2FN, F4E2M1FN,
  };
  // clang-format on

  ElementType(Standard type);
  /// Makes a type that need not be standard, such as ("opaque", 1, 12) for items of 12 bytes, or
  /// ("gguf.q4_k", 256, 144) for a block encoding. Throws Error(InvalidArgument) if `name` is
  /// empty, if a size is 0, or if `name` is a standard type that has different sizes.
  explicit ElementType(std::string name, std::uint32_t blockElements, std::uint32_t blockBytes);
  /// The standard type called `name`, such as "bf16". Throws Error(InvalidArgument) for other
  /// names.
  static ElementType fromName(std::string_view name);

  [[nodiscard]] const std::string& name() const noexcept POPPACK_BORROWED { return name_; }
  [[nodiscard]] std::uint32_t blockElements() const noexcept { return blockElements_; }
  [[nodiscard]] std::uint32_t blockBytes() const noexcept { return blockBytes_; }
  /// Which standard type this is, if any.
  [[nodiscard]] std::optional<Standard> standard() const noexcept;

  friend bool operator==(const ElementType&, const ElementType&) = default;

 private:
  std::string name_;
  std::uint32_t blockElements_;
  std::uint32_t blockBytes_;
};

/// The type and shape of a row-major array, of rank 0 to 64.
struct POPPACK_API TensorInfo {
  ElementType type = ElementType::U8;
  std::vector<std::uint64_t> shape{};

  /// These throw Error(InvalidArgument) if the result does not fit in 64 bits.
  std::uint64_t elementCount() const;
  std::uint64_t byteSize() const;

  /// Such as "f32[2, 3]".
  [[nodiscard]] std::string toString() const;

  friend bool operator==(const TensorInfo&, const TensorInfo&) = default;
};

}  // namespace poppack
