#include "convert/numpy/dtype.hpp"

#include <algorithm>
#include <array>
#include <charconv>

namespace poppack::convert {
namespace {

struct NumpyType {
  std::string_view code;
  ElementType::Standard type;
  // NumPy writes the code, but reads these too.
  std::string_view letter;
  std::string_view name;
};

constexpr auto kNumpyTypes = std::to_array<NumpyType>({
    {"b1", ElementType::Bool, "?", "bool"},
    {"i1", ElementType::I8, "b", "int8"},
    {"i2", ElementType::I16, "h", "int16"},
    {"i4", ElementType::I32, "i", "int32"},
    {"i8", ElementType::I64, "q", "int64"},
    {"u1", ElementType::U8, "B", "uint8"},
    {"u2", ElementType::U16, "H", "uint16"},
    {"u4", ElementType::U32, "I", "uint32"},
    {"u8", ElementType::U64, "Q", "uint64"},
    {"f2", ElementType::F16, "e", "float16"},
    {"f4", ElementType::F32, "f", "float32"},
    {"f8", ElementType::F64, "d", "float64"},
    {"c8", ElementType::C64, "F", "complex64"},
    {"c16", ElementType::C128, "D", "complex128"},
});

struct ItemLayout {
  std::uint64_t size = 0;
  std::vector<Words> bigEndianWords{};
  std::optional<ElementType::Standard> standard{};
};

// NumPy's own limit.
std::uint64_t checkedItemSize(std::uint64_t size) {
  if (size <= INT32_MAX) return size;
  fail(ErrorCode::Corrupt, "its dtype has items of more than {} bytes", INT32_MAX);
}

bool isTimeUnit(std::string_view text) {
  return text.empty() || (text.starts_with('[') && text.ends_with(']') &&
                          text.find_first_not_of("0123456789YMWDhmsunpfa", 1) == text.size() - 1);
}

// A type such as '>f4', '|S10' or '<M8[ns]'.
ItemLayout scalarLayout(PythonLiteral& descr) {
  std::string_view code = descr.unquoted();
  const bool bigEndian = code.starts_with('>');
  if (code.find_first_of("<>|=") == 0) code.remove_prefix(1);
  if (code.starts_with('O') || code == "object") {
    fail(ErrorCode::Unsupported,
         "it is an object array, and so a pickle, which only Python can read");
  }
  ItemLayout layout;
  for (const NumpyType& known : kNumpyTypes) {
    if (code != known.code && code != known.letter && code != known.name) continue;
    code = known.code;
    layout.standard = known.type;
  }
  const auto refuse = [&] {
    fail(ErrorCode::Unsupported, "its dtype {} is unknown", quote(descr.unquoted()));
  };
  if (code.empty()) refuse();
  std::uint32_t count = 0;
  const auto [digitsEnd, error] =
      std::from_chars(code.data() + 1, code.data() + code.size(), count);
  const std::string_view suffix(digitsEnd, code.data() + code.size());
  const char kind = code.front();
  const bool isLongDouble = code == "f12" || code == "f16" || code == "c24" || code == "c32";
  const bool isTime = (kind == 'M' || kind == 'm') && count == 8 && isTimeUnit(suffix);
  const bool isBytes = (kind == 'S' || kind == 'a' || kind == 'V') && suffix.empty();
  const bool isText = kind == 'U' && suffix.empty();
  if (error != std::errc() || !(layout.standard || isLongDouble || isTime || isBytes || isText)) {
    refuse();
  }

  layout.size = checkedItemSize(std::uint64_t{count} * (isText ? 4 : 1));
  if (bigEndian) {
    const std::uint64_t word = isText ? 4 : layout.size / (kind == 'c' ? 2 : 1);
    if (!isBytes) layout.bigEndianWords.push_back({0, layout.size / word, word});
    descr.spelling[1] = '<';
  }
  return layout;
}

ItemLayout itemLayout(PythonLiteral& descr);

ItemLayout subarrayLayout(PythonLiteral& descr, const PythonLiteral& shape) {
  ItemLayout item = itemLayout(descr);
  const std::uint64_t count = checkedItemSize(checkedSize({ElementType::U8, shape.toShape()}));
  ItemLayout array{checkedItemSize(count * item.size)};
  if (!item.bigEndianWords.empty()) {
    array.bigEndianWords.push_back({0, count, item.size, std::move(item.bigEndianWords)});
  }
  return array;
}

// Fields follow one another: NumPy lists padding as a field with no name.
ItemLayout recordLayout(PythonLiteral& descr) {
  ItemLayout record;
  for (PythonLiteral& field : descr.items) {
    auto& parts = field.items;
    if (parts.size() != 2 && parts.size() != 3) {
      fail(ErrorCode::Corrupt, "the field {} is not a name, a dtype and perhaps a shape",
           quote(field.toString()));
    }
    ItemLayout member = withContext("field " + printable(parts[0].toString()), [&] {
      return parts.size() == 2 ? itemLayout(parts[1]) : subarrayLayout(parts[1], parts[2]);
    });
    for (Words& words : member.bigEndianWords) {
      words.offset += record.size;
      record.bigEndianWords.push_back(std::move(words));
    }
    record.size = checkedItemSize(record.size + member.size);
  }
  return record;
}

// Leaves `descr` describing the same items in little-endian order.
ItemLayout itemLayout(PythonLiteral& descr) {
  if (descr.type == PythonLiteral::Type::String) return scalarLayout(descr);
  if (descr.type == PythonLiteral::Type::List) return recordLayout(descr);
  if (descr.type == PythonLiteral::Type::Tuple && descr.items.size() == 2) {
    return subarrayLayout(descr.items[0], descr.items[1]);
  }
  fail(ErrorCode::Corrupt, "{} is not a dtype", quote(descr.toString()));
}

ElementType opaqueItems(std::uint64_t size) {
  return ElementType("opaque", 1, static_cast<std::uint32_t>(size));
}

}  // namespace

void applyNumpyDtype(PythonLiteral descr, StoredTensor& tensor) {
  ItemLayout layout = itemLayout(descr);
  if (layout.size == 0) fail(ErrorCode::Unsupported, "its dtype has items of no bytes");
  tensor.info.type = layout.standard ? ElementType(*layout.standard) : opaqueItems(layout.size);
  if (!layout.standard) tensor.attributes[kDtypeAttribute] = descr.toString();
  const std::uint64_t size = checkedSize(tensor.info);
  auto& words = layout.bigEndianWords;
  if (words.size() == 1 && words[0].count * words[0].size == layout.size) {
    // Items that are one run of words make one longer run, which is faster.
    tensor.bigEndianWords = std::move(words[0]);
    tensor.bigEndianWords.count *= size / layout.size;
  } else if (!words.empty()) {
    tensor.bigEndianWords = {0, size / layout.size, layout.size, std::move(words)};
  }
}

std::string takeNumpyDtype(OutgoingTensor& tensor) {
  const ElementType& type = tensor.info.type;
  const auto* known = std::ranges::find(kNumpyTypes, type.standard(), &NumpyType::type);
  if (known != kNumpyTypes.end()) {
    return fmt::format("'{}{}'", type.blockBytes() == 1 ? '|' : '<', known->code);
  }
  if (type != opaqueItems(type.blockBytes())) refuse(tensor, "NumPy's files have no such type");
  const auto stated = tensor.attributes.extract(kDtypeAttribute);
  if (stated.empty()) return fmt::format("'|V{}'", type.blockBytes());

  return withContext(
      fmt::format("{}: its attribute {}", tensorCalled(tensor.name), kDtypeAttribute), [&] {
        PythonLiteral descr = PythonLiteral::parse(stated.mapped().as<std::string>());
        const ItemLayout layout = itemLayout(descr);
        if (layout.size != type.blockBytes() || !layout.bigEndianWords.empty()) {
          fail(ErrorCode::Mismatch, "it is not a little-endian dtype of {} bytes",
               type.blockBytes());
        }
        return descr.toString();
      });
}

}  // namespace poppack::convert
