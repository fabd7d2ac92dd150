#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "convert/common/regions.hpp"
#include "convert/common/window.hpp"

// The wire format of Protocol Buffers, with no schema.
namespace poppack::convert {

/// Bytes [begin, end) of the file.
struct ProtoSpan {
  std::uint64_t begin = 0;
  std::uint64_t end = 0;

  std::uint64_t size() const { return end - begin; }
};

struct ProtoField {
  enum class Type { Number = 0, Fixed64 = 1, Sized = 2, Fixed32 = 5 };

  std::uint32_t id = 0;
  Type type = Type::Number;
  /// With its tag.
  ProtoSpan whole{};
  /// What follows the tag and any length.
  ProtoSpan content{};
  std::uint64_t number = 0;

  // A parser ignores a field that has another type than its schema says.
  bool isNumber(std::uint32_t wanted) const { return id == wanted && type == Type::Number; }
  bool isSized(std::uint32_t wanted) const { return id == wanted && type == Type::Sized; }
};

/// Reads fields in bounded memory, and passes over their content.
class ProtoReader {
 public:
  explicit ProtoReader(Region file) : file_(std::move(file)) {}

  /// `visit` may use this reader too.
  void forEachField(ProtoSpan message, const auto& visit) {
    while (message.size() != 0) visit(takeField(message));
  }
  std::uint64_t takeNumber(ProtoSpan& rest);
  bool equals(ProtoSpan span, std::string_view wanted);
  /// Throws Error(LimitExceeded) if it is longer than a path may be.
  std::string shortText(ProtoSpan span);

 private:
  ProtoField takeField(ProtoSpan& rest);
  [[noreturn]] void failPastEnd(ProtoSpan rest) const;

  Region file_;
  Window window_{16 << 10, 1 << 20};
};

std::string protoNumber(std::uint32_t id, std::uint64_t value);
/// The tag and the length of a field that has `size` bytes.
std::string protoHead(std::uint32_t id, std::uint64_t size);
std::string protoText(std::uint32_t id, std::string_view text);

}  // namespace poppack::convert
