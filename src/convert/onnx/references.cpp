#include "convert/onnx/references.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <limits>

#include "convert/common/messages.hpp"
#include "os/files/paths.hpp"

namespace poppack::convert {
namespace {

std::string fileAt(std::string_view location) {
  std::string file;
  bool isWithin = os::isOrdinaryName(location) && !location.ends_with('/') && isUtf8(location);
  for (std::size_t begin = 0, end = 0; begin < location.size(); begin = end + 1) {
    end = std::min(location.find('/', begin), location.size());
    const std::string_view level = location.substr(begin, end - begin);
    isWithin = isWithin && level != "..";
    if (!level.empty() && level != ".") file.append(file.empty() ? "" : "/").append(level);
  }
  if (isWithin && !file.empty()) return file;
  fail(ErrorCode::Unsupported, "it has external data at {}, which is not a file within its folder",
       quote(location));
}

std::uint64_t decimalOf(const std::string& text) {
  std::uint64_t value = 0;
  const char* end = text.data() + text.size();
  const auto [stop, problem] = std::from_chars(text.data(), end, value);
  if (problem == std::errc() && stop == end) return value;
  fail(ErrorCode::Corrupt, "the offset or length of its external data is {}", quote(text));
}

OnnxReference readExternalData(ProtoReader& in, const std::vector<ProtoSpan>& entries) {
  OnnxReference reference;
  std::string location;
  for (const ProtoSpan entry : entries) {
    ProtoSpan key;
    ProtoSpan value;
    in.forEachField(entry, [&](const ProtoField& field) {
      if (field.isSized(onnx_field::kKey)) key = field.content;
      if (field.isSized(onnx_field::kValue)) value = field.content;
    });
    if (in.equals(key, "location")) location = in.shortText(value);
    if (value.size() == 0) continue;
    if (in.equals(key, "offset")) reference.offset = decimalOf(in.shortText(value));
    if (in.equals(key, "length")) reference.size = decimalOf(in.shortText(value));
  }
  reference.file = fileAt(location);
  if (reference.size == 0) reference.size.reset();
  return reference;
}

// Stays at the largest number, which no file can hold.
std::uint64_t timesAtMost(std::uint64_t a, std::uint64_t b) {
  constexpr std::uint64_t kLargest = std::numeric_limits<std::uint64_t>::max();
  return b != 0 && a > kLargest / b ? kLargest : a * b;
}

std::optional<std::uint64_t> sizeOfElements(std::uint32_t type, std::uint64_t count) {
  // By TensorProto.DataType.
  static constexpr std::array<std::uint8_t, 27> kBits{
      0, 32, 8, 8, 16, 16, 32, 64, 0, 8, 16, 64, 32, 64, 64, 128, 16, 8, 8, 8, 8, 4, 4, 4, 8, 2, 2};
  if (type >= kBits.size() || kBits[type] == 0) return std::nullopt;
  const std::uint64_t bits = timesAtMost(count, kBits[type]);
  return bits / 8 + (bits % 8 == 0 ? 0 : 1);
}

struct OnnxAttribute {
  ProtoSpan name;
  ProtoSpan text;
  std::uint64_t integer = 0;
  bool isPlain = true;
};

OnnxAttribute readOnnxAttribute(ProtoReader& in, ProtoSpan message) {
  OnnxAttribute attribute;
  in.forEachField(message, [&](const ProtoField& field) {
    if (field.isNumber(onnx_field::kInteger)) attribute.integer = field.number;
    if (field.type != ProtoField::Type::Sized) return;
    if (field.id == onnx_field::kName) {
      attribute.name = field.content;
    } else if (field.id == onnx_field::kText) {
      attribute.text = field.content;
    } else if (field.id != onnx_field::kComment && field.content.size() != 0) {
      attribute.isPlain = false;
    }
  });
  return attribute;
}

}  // namespace

ProtoSpan OnnxReference::within(std::uint64_t fileSize) const {
  if (offset <= fileSize && size.value_or(0) <= fileSize - offset) {
    return {offset, size ? offset + *size : fileSize};
  }
  fail(ErrorCode::Truncated, "truncated: {} has {} bytes, and the model needs {} from byte {}",
       quote(file), fileSize, size.value_or(0), offset);
}

OnnxTensor readOnnxTensor(ProtoReader& in, ProtoSpan tensor) {
  using namespace onnx_field;
  constexpr std::size_t kMostDataFields = 256;
  constexpr std::uint32_t kInt32 = 6;
  constexpr std::uint32_t kInt64 = 7;
  OnnxTensor found;
  std::vector<ProtoSpan> entries;
  std::uint64_t rank = 0;
  std::uint64_t count = 1;
  std::uint32_t type = 0;
  bool isExternal = false;
  const auto addAxis = [&](std::uint64_t size) {
    ++rank;
    count = timesAtMost(count, size);
  };
  in.forEachField(tensor, [&](const ProtoField& field) {
    // A parser cuts an enum to 32 bits, and ignores a value that it does not know.
    const auto value = static_cast<std::uint32_t>(field.number);
    if (field.isNumber(kDims)) addAxis(field.number);
    for (ProtoSpan packed = field.content; field.isSized(kDims) && packed.size() != 0;) {
      addAxis(in.takeNumber(packed));
    }
    if (field.isNumber(kDataType)) type = value;
    if (field.isSized(kRawData)) {
      found.rawData = field.content;
    } else if (field.isSized(kExternalData)) {
      entries.push_back(field.content);
    } else if (field.isNumber(kDataLocation) && value <= 1) {
      isExternal = value == 1;
    } else {
      return;
    }
    found.dataFields.push_back(field.whole);
    if (found.dataFields.size() > kMostDataFields) {
      fail(ErrorCode::LimitExceeded, "the tensor at byte {} has over {} entries of external data",
           tensor.begin, kMostDataFields);
    }
  });
  found.mayBeAShape = rank <= 1 && (type == kInt32 || type == kInt64);
  if (isExternal) {
    OnnxReference& reference = found.external.emplace(readExternalData(in, entries));
    if (!reference.size) reference.size = sizeOfElements(type, count);
  }
  return found;
}

std::optional<OnnxContext> readOnnxContext(ProtoReader& in, ProtoSpan node) {
  ProtoSpan operation;
  in.forEachField(node, [&](const ProtoField& field) {
    if (field.isSized(onnx_field::kOpType)) operation = field.content;
  });
  if (!in.equals(operation, "EPContext")) return std::nullopt;

  OnnxContext context;
  std::optional<ProtoField> main;
  bool ownsItsBlob = true;
  ProtoSpan location;
  in.forEachField(node, [&](const ProtoField& field) {
    if (!field.isSized(onnx_field::kAttribute)) return;
    const OnnxAttribute attribute = readOnnxAttribute(in, field.content);
    const auto is = [&](std::string_view name, std::optional<ProtoField>& place) {
      if (!in.equals(attribute.name, name)) return false;
      if (place || !attribute.isPlain) {
        fail(ErrorCode::Unsupported, "an EPContext node has no single number or text for {}", name);
      }
      place = field;
      return true;
    };
    if (is("embed_mode", context.mode)) context.isEmbedded = attribute.integer == 1;
    if (is("main_context", main)) ownsItsBlob = attribute.integer != 0;
    if (is("ep_cache_context", context.blob)) location = attribute.text;
    is("onnx_model_filename", context.sourceModel);
  });
  if (!context.isEmbedded && ownsItsBlob) {
    context.external = OnnxReference{fileAt(in.shortText(location))};
  }
  return context;
}

}  // namespace poppack::convert
