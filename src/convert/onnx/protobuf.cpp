#include "convert/onnx/protobuf.hpp"

#include "convert/common/messages.hpp"

namespace poppack::convert {
namespace {

std::string varint(std::uint64_t value) {
  std::string bytes;
  for (; value >= 0x80; value >>= 7) bytes += static_cast<char>(value | 0x80);
  return bytes + static_cast<char>(value);
}

}  // namespace

void ProtoReader::failPastEnd(ProtoSpan rest) const {
  if (rest.end == file_.size()) {
    fail(ErrorCode::Truncated, "truncated: it ends at byte {}, inside a field", rest.end);
  }
  fail(ErrorCode::Corrupt, "a field goes past the end of its message, at byte {}", rest.end);
}

std::uint64_t ProtoReader::takeNumber(ProtoSpan& rest) {
  std::uint64_t value = 0;
  for (unsigned shift = 0; shift < 64; shift += 7) {
    if (rest.size() == 0) failPastEnd(rest);
    const auto byte = std::to_integer<std::uint64_t>(window_.at(file_, rest.begin++, 1).data()[0]);
    value |= (byte & 0x7f) << shift;
    if (byte < 0x80) return value;
  }
  fail(ErrorCode::Corrupt, "the number before byte {} is too long", rest.begin);
}

ProtoField ProtoReader::takeField(ProtoSpan& rest) {
  using Type = ProtoField::Type;
  const std::uint64_t start = rest.begin;
  const std::uint64_t tag = takeNumber(rest);
  const std::uint64_t type = tag & 7;
  if (tag >> 3 == 0 || tag >> 32 != 0 || (type > 2 && type != 5)) {
    fail(ErrorCode::Corrupt, "byte {} does not start a field of an ONNX model", start);
  }
  ProtoField field{static_cast<std::uint32_t>(tag >> 3), static_cast<Type>(type)};
  std::uint64_t size = 0;
  switch (field.type) {
    case Type::Number: field.number = takeNumber(rest); break;
    case Type::Sized: size = takeNumber(rest); break;
    case Type::Fixed32: size = 4; break;
    case Type::Fixed64: size = 8; break;
  }
  if (size > rest.size()) failPastEnd(rest);
  field.content = {rest.begin, rest.begin + size};
  rest.begin += size;
  field.whole = {start, rest.begin};
  return field;
}

bool ProtoReader::equals(ProtoSpan span, std::string_view wanted) {
  return span.size() == wanted.size() && shortText(span) == wanted;
}

std::string ProtoReader::shortText(ProtoSpan span) {
  constexpr std::uint64_t kLongest = 4096;
  if (span.size() > kLongest) {
    fail(ErrorCode::LimitExceeded, "the text at byte {} has {} bytes, and the limit is {}",
         span.begin, span.size(), kLongest);
  }
  std::string text;
  while (text.size() < span.size()) {
    const Bytes piece = window_.at(file_, span.begin + text.size(), span.size() - text.size());
    text.append(reinterpret_cast<const char*>(piece.data()), piece.size());
  }
  return text;
}

std::string protoNumber(std::uint32_t id, std::uint64_t value) {
  return varint(std::uint64_t{id} << 3) + varint(value);
}

std::string protoHead(std::uint32_t id, std::uint64_t size) {
  return varint(std::uint64_t{id} << 3 | 2) + varint(size);
}

std::string protoText(std::uint32_t id, std::string_view text) {
  return protoHead(id, text.size()).append(text);
}

}  // namespace poppack::convert
