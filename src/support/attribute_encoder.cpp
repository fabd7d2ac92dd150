#include "support/attribute_encoder.hpp"

#include <fmt/compile.h>

#include <algorithm>
#include <array>

#include "support/fail.hpp"

namespace poppack::detail {

void AttributeEncoder::add(const Attribute& attribute) {
  tag(static_cast<AttributeType>(attribute.value().index()));
  std::visit([this](const auto& held) { this->body(held); }, attribute.value());
}

void AttributeEncoder::addHex(const Hash& hash) {
  std::array<char, 32> digits{};
  fmt::format_to(digits.data(), FMT_COMPILE("{:016x}{:016x}"), hash.high, hash.low);
  addText({digits.data(), digits.size()});
}

void AttributeEncoder::addMap(const Attributes& map) {
  tag(AttributeType::Map);
  body(map);
}

void AttributeEncoder::beginMap(std::size_t size) {
  tag(AttributeType::Map);
  count(size);
}

void AttributeEncoder::beginList(std::size_t size) {
  tag(AttributeType::List);
  count(size);
}

void AttributeEncoder::body(const Attribute::List& list) {
  count(list.size());
  for (const Attribute& item : list) add(item);
}

void AttributeEncoder::body(const Attributes& map) {
  count(map.size());
  for (const auto& [name, item] : map) key(name).add(item);
}

void AttributeEncoder::makeRoom(std::size_t more) {
  out_.resize(std::max(2 * size_, size_ + more));
}

void AttributeEncoder::failTooMany() {
  fail(ErrorCode::LimitExceeded, "an attribute has more than 2^32 - 1 bytes or items");
}

}  // namespace poppack::detail
