#pragma once

#include <cstdint>
#include <string_view>

#include "poppack/attribute.hpp"
#include "poppack/buffer.hpp"
#include "poppack/hash.hpp"
#include "support/bytes.hpp"
#include "support/export.hpp"

namespace poppack::detail {

/// In the order of Attribute::Value, whose index is the tag.
enum class AttributeType : std::uint8_t {
  Null,
  Bool,
  Int,
  Uint,
  Float,
  Double,
  String,
  Blob,
  List,
  Map
};

/// Writes canonical bytes, of whole attributes or piece by piece.
class POPPACK_SUPPORT AttributeEncoder {
 public:
  explicit AttributeEncoder(std::size_t likelySize = 64) : out_(likelySize) {}

  void add(const Attribute& attribute);
  void addText(std::string_view text) {
    tag(AttributeType::String);
    counted(text);
  }
  /// The same as addText(hash.toHex()).
  void addHex(const Hash& hash);
  void addMap(const Attributes& map);
  /// Takes the canonical bytes of one value.
  void addEncoded(Bytes value) { raw(value); }
  /// So many items must follow. Those of a map each start with a key(), in the order of the keys.
  void beginList(std::size_t size);
  void beginMap(std::size_t size);
  AttributeEncoder& key(std::string_view name) {
    counted(name);
    return *this;
  }

  /// Valid until more is added.
  Bytes bytes() const { return Bytes(out_).first(size_); }
  void clear() { size_ = 0; }
  Attribute::Blob take() {
    out_.resize(size_);
    return std::move(out_);
  }

 private:
  void tag(AttributeType type) { body(static_cast<std::uint8_t>(type)); }
  void body(std::monostate /*null*/) {}
  template <typename T>
  requires std::is_arithmetic_v<T>
  void body(T number) { raw(std::span(&number, 1)); }
  void body(const std::string& text) { counted(text); }
  void body(const Attribute::Blob& blob) { counted(blob); }
  void body(const Attribute::List& list);
  void body(const Attributes& map);

  // Inlined, so that a copy of a known size needs no call.
  [[gnu::always_inline]] void raw(Bytes bytes) {
    if (out_.size() - size_ < bytes.size()) makeRoom(bytes.size());
    copyBytes(bytes, out_.data() + size_);
    size_ += bytes.size();
  }
  void makeRoom(std::size_t more);
  [[noreturn]] static void failTooMany();
  void count(std::size_t number) {
    if (number > UINT32_MAX) failTooMany();
    body(static_cast<std::uint32_t>(number));
  }
  void counted(Bytes bytes) {
    count(bytes.size());
    raw(bytes);
  }

  Attribute::Blob out_;
  std::size_t size_ = 0;  // Of `out_`, what has been written.
};

}  // namespace poppack::detail
