#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

namespace poppack::code::detail {

/// Reads MessagePack that it does not own, value by value. Throws Error(Corrupt).
class MessagePack {
 public:
  explicit MessagePack(std::string_view bytes) : rest_(bytes) {}

  /// `takeValue` must take or skip one value each time that it is called.
  void takeMap(const std::function<void(std::string_view key)>& takeValue);
  void takeList(const std::function<void()>& takeValue);
  std::string_view takeText() { return take(Type::Text).text; }
  std::uint64_t takeNumber() { return take(Type::Unsigned).number; }
  void skip();

 private:
  enum class Type { Unsigned, Text, List, Map, Other };
  // A whole value, or the start of a list or a map, with its length.
  struct Token {
    Type type;
    std::uint64_t number = 0;
    std::string_view text{};
  };

  Token take();
  Token take(Type wanted);
  std::string_view takeBytes(std::uint64_t size);
  std::uint64_t takeBigEndian(std::size_t width);

  std::string_view rest_;
};

}  // namespace poppack::code::detail
