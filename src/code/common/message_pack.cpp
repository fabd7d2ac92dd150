#include "code/common/message_pack.hpp"

#include "code/common/budget.hpp"

namespace poppack::code::detail {

void MessagePack::takeMap(const std::function<void(std::string_view)>& takeValue) {
  for (std::uint64_t left = take(Type::Map).number; left != 0; --left) takeValue(takeText());
}

void MessagePack::takeList(const std::function<void()>& takeValue) {
  for (std::uint64_t left = take(Type::List).number; left != 0; --left) takeValue();
}

void MessagePack::skip() {
  for (std::uint64_t left = 1; left != 0; --left) {
    const Token token = take();
    if (token.type == Type::List) left += token.number;
    if (token.type == Type::Map) left += 2 * token.number;
  }
}

MessagePack::Token MessagePack::take() {
  const std::uint64_t code = takeBigEndian(1);
  const auto isIn = [&](std::uint64_t first, std::uint64_t last) {
    return code >= first && code <= last;
  };
  // Each code of a family has a field that is twice as wide as that of the one before.
  const auto field = [&](std::uint64_t first, std::size_t width) {
    return takeBigEndian(width << (code - first));
  };
  if (code <= 0x7f) return {Type::Unsigned, code};
  if (code <= 0x8f) return {Type::Map, code & 0xf};
  if (code <= 0x9f) return {Type::List, code & 0xf};
  if (code <= 0xbf) return {Type::Text, 0, takeBytes(code & 0x1f)};
  if (isIn(0xcc, 0xcf)) return {Type::Unsigned, field(0xcc, 1)};
  if (isIn(0xd9, 0xdb)) return {Type::Text, 0, takeBytes(field(0xd9, 1))};
  if (isIn(0xdc, 0xdd)) return {Type::List, field(0xdc, 2)};
  if (isIn(0xde, 0xdf)) return {Type::Map, field(0xde, 2)};
  if (isIn(0xc4, 0xc6)) takeBytes(field(0xc4, 1));             // Bytes.
  if (isIn(0xc7, 0xc9)) takeBytes(field(0xc7, 1) + 1);         // An extension.
  if (isIn(0xca, 0xcb)) field(0xca, 4);                        // A float.
  if (isIn(0xd0, 0xd3)) field(0xd0, 1);                        // A signed number.
  if (isIn(0xd4, 0xd8)) takeBytes((1U << (code - 0xd4)) + 1);  // An extension of fixed size.
  return {Type::Other};
}

MessagePack::Token MessagePack::take(Type wanted) {
  const Token token = take();
  require(token.type == wanted, "a value in the code's metadata has the wrong type");
  return token;
}

std::string_view MessagePack::takeBytes(std::uint64_t size) {
  const std::string_view taken = Fields{rest_}.part(0, size).bytes;
  rest_.remove_prefix(size);
  return taken;
}

std::uint64_t MessagePack::takeBigEndian(std::size_t width) {
  return Fields{takeBytes(width), true}.number(0, width);
}

}  // namespace poppack::code::detail
