#include "convert/gguf/values.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include "convert/common/messages.hpp"

namespace poppack::convert {
namespace {

// clang-format off
enum class ValueType : std::uint32_t {
  U8, I8, U16, I16, U32, I32, F32, Bool, String, Array, U64, I64, F64,
};
// clang-format on

// The bytes that each takes: at least, for a string or an array.
constexpr std::array<std::size_t, 13> kValueSizes{1, 1, 2, 2, 4, 4, 4, 1, 8, 12, 8, 8, 8};

std::size_t sizeOf(ValueType type) { return kValueSizes[static_cast<std::size_t>(type)]; }

ValueType readValueType(GgufCursor& cursor) {
  const std::uint32_t number = cursor.u32();
  if (number >= kValueSizes.size()) {
    fail(ErrorCode::Corrupt, "its value type, number {}, is unknown", number);
  }
  return static_cast<ValueType>(number);
}

// Calls `visit` with a zero of the C++ type, for every type but strings and arrays.
auto withScalarType(ValueType type, const auto& visit) {
  switch (type) {
    case ValueType::U8: return visit(std::uint8_t{});
    case ValueType::I8: return visit(std::int8_t{});
    case ValueType::U16: return visit(std::uint16_t{});
    case ValueType::I16: return visit(std::int16_t{});
    case ValueType::U32: return visit(std::uint32_t{});
    case ValueType::I32: return visit(std::int32_t{});
    case ValueType::U64: return visit(std::uint64_t{});
    case ValueType::I64: return visit(std::int64_t{});
    case ValueType::F32: return visit(float{});
    case ValueType::F64: return visit(double{});
    default: return visit(bool{});
  }
}

void passItems(GgufCursor& cursor, ValueType type, std::uint64_t count, const Emit& emit,
               int depth) {
  constexpr int kDeepest = 16;
  if (depth > kDeepest) {
    fail(ErrorCode::LimitExceeded, "its arrays are nested more than {} deep", kDeepest);
  }
  cursor.requireRoom(count, sizeOf(type), "values");
  const bool isScalar = type != ValueType::String && type != ValueType::Array;
  if (isScalar && !(emit && cursor.isBigEndian())) return cursor.pass(count * sizeOf(type), emit);
  for (std::uint64_t i = 0; i < count; ++i) {
    if (isScalar) {
      emit(bytesOf(cursor.word(sizeOf(type))).substr(0, sizeOf(type)));
    } else if (type == ValueType::String) {
      const std::uint64_t size = cursor.u64();
      if (emit) emit(bytesOf(size));
      cursor.pass(size, emit);
    } else {
      const ValueType itemType = readValueType(cursor);
      const std::uint64_t items = cursor.u64();
      if (emit) emit(bytesOf(itemType) + bytesOf(items));
      passItems(cursor, itemType, items, emit, depth + 1);
    }
  }
}

Attribute decodeItem(GgufCursor& cursor, ValueType type) {
  if (type == ValueType::String) {
    const std::string text = cursor.text(cursor.u64());
    if (isUtf8(text)) return text;
    const Bytes bytes(text);
    return Attribute::Blob(bytes.begin(), bytes.end());
  }
  if (type == ValueType::Array) {
    const ValueType itemType = readValueType(cursor);
    Attribute::List items(cursor.u64());
    for (Attribute& item : items) item = decodeItem(cursor, itemType);
    return items;
  }
  const std::uint64_t bits = cursor.word(sizeOf(type));
  if (type == ValueType::F32) return std::bit_cast<float>(static_cast<std::uint32_t>(bits));
  if (type == ValueType::F64) return std::bit_cast<double>(bits);
  return withScalarType(type,
                        [&](auto zero) { return Attribute(static_cast<decltype(zero)>(bits)); });
}

template <typename T>
constexpr bool kIsWholeNumber = std::is_integral_v<T> && !std::is_same_v<T, bool>;

template <typename Wanted, typename Held>
std::optional<std::string> encodeScalar(const Held& held, bool mayRound) {
  if constexpr (std::is_same_v<Wanted, Held>) {
    return bytesOf(held);
  } else if constexpr (kIsWholeNumber<Wanted> && kIsWholeNumber<Held>) {
    if (std::in_range<Wanted>(held)) return bytesOf(static_cast<Wanted>(held));
  } else if constexpr (std::is_floating_point_v<Wanted> && std::is_floating_point_v<Held>) {
    if (mayRound || sizeof(Wanted) > sizeof(Held)) return bytesOf(static_cast<Wanted>(held));
  }
  return std::nullopt;
}

struct EncodedItems {
  ValueType type;
  std::string bytes;
};

// `usual` is a type, then that of its items, and so on as far as is known.
std::optional<EncodedItems> encodeItems(std::span<const Attribute> items,
                                        std::span<const ValueType> usual);

std::optional<std::string> encodeItem(const Attribute& item, ValueType type,
                                      std::span<const ValueType> usual) {
  const Attribute::Value& value = item.value();
  if (type == ValueType::String) {
    if (const auto* text = std::get_if<std::string>(&value)) return ggufString(*text);
    const auto* blob = std::get_if<Attribute::Blob>(&value);
    if (blob == nullptr) return std::nullopt;
    return ggufString({reinterpret_cast<const char*>(blob->data()), blob->size()});
  }
  if (type == ValueType::Array) {
    const auto* list = std::get_if<Attribute::List>(&value);
    if (list == nullptr) return std::nullopt;
    const auto encoded = encodeItems(*list, usual.subspan(usual.empty() ? 0 : 1));
    if (!encoded) return std::nullopt;
    return bytesOf(encoded->type) + bytesOf(std::uint64_t{list->size()}) + encoded->bytes;
  }
  return withScalarType(type, [&]<typename Wanted>(Wanted) {
    return std::visit([&](const auto& held) { return encodeScalar<Wanted>(held, !usual.empty()); },
                      value);
  });
}

std::optional<EncodedItems> encodeItems(std::span<const Attribute> items,
                                        std::span<const ValueType> usual) {
  const auto allAs = [&](ValueType type, std::span<const ValueType> hints) {
    std::optional<EncodedItems> all = EncodedItems{type, {}};
    for (const Attribute& item : items) {
      const auto bytes = encodeItem(item, type, hints);
      if (!bytes) return decltype(all)();
      all->bytes += *bytes;
    }
    return all;
  };
  if (!usual.empty()) {
    if (auto all = allAs(usual.front(), usual)) return all;
  }
  using enum ValueType;
  for (const ValueType type : {U32, I32, U64, I64, F32, F64, Bool, String, Array}) {
    if (auto all = allAs(type, {})) return all;
  }
  return std::nullopt;
}

}  // namespace

void passGgufValue(GgufCursor& cursor, const Emit& emit) {
  const ValueType type = readValueType(cursor);
  if (emit) emit(bytesOf(type));
  passItems(cursor, type, 1, emit, 0);
}

Attribute decodeGgufValue(GgufCursor& cursor) { return decodeItem(cursor, readValueType(cursor)); }

std::optional<std::string> encodeGgufValue(const Attribute& value, GgufCursor* model) {
  std::vector<ValueType> usual;
  if (model != nullptr) {
    usual.push_back(readValueType(*model));
    if (usual.front() == ValueType::Array) usual.push_back(readValueType(*model));
  }
  const auto encoded = encodeItems({&value, 1}, usual);
  if (!encoded) return std::nullopt;
  return bytesOf(encoded->type) + encoded->bytes;
}

std::string ggufString(std::string_view text) {
  return bytesOf(std::uint64_t{text.size()}).append(text);
}

}  // namespace poppack::convert
