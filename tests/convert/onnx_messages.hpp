#pragma once

#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <string>

// ONNX models, written field by field from the numbers in onnx.proto.
namespace poppack::test::onnx {

inline std::string varint(std::uint64_t value) {
  const auto low = static_cast<char>(value & 0x7f);
  return value < 0x80 ? std::string(1, low) : static_cast<char>(low | 0x80) + varint(value >> 7);
}

inline std::string number(std::uint64_t id, std::uint64_t value) {
  return varint(id * 8) + varint(value);
}

inline std::string field(std::uint64_t id, const std::string& bytes) {
  return varint(id * 8 + 2) + varint(bytes.size()) + bytes;
}

/// `bytes` within these fields, of which the first is the outermost.
inline std::string nested(std::initializer_list<std::uint64_t> ids, std::string bytes) {
  for (auto id = std::rbegin(ids); id != std::rend(ids); ++id) bytes = field(*id, bytes);
  return bytes;
}

inline std::string entry(const std::string& key, const std::string& value) {
  return field(13, field(1, key) + field(2, value));
}

/// The start of a list of `count` bytes.
inline std::string tensor(std::uint64_t count) { return number(1, count) + number(2, 2); }

inline std::string inlined(const std::string& bytes) {
  return tensor(bytes.size()) + field(9, bytes);
}

inline std::string external(std::uint64_t count, const std::string& file,
                            const std::string& more = "") {
  return tensor(count) + entry("location", file) + more + number(14, 1);
}

inline std::string context(std::uint64_t embedMode, const std::string& blob) {
  return field(4, "EPContext") +
         field(5, field(1, "embed_mode") + number(20, 2) + number(3, embedMode)) +
         field(5, field(1, "ep_cache_context") + number(20, 3) + field(4, blob));
}

inline std::string model(const std::string& fields) {
  return number(1, 9) + field(7, "") + fields + field(8, number(2, 18));
}

/// With one initializer.
inline std::string modelWith(const std::string& weight) { return model(nested({7, 5}, weight)); }

}  // namespace poppack::test::onnx
