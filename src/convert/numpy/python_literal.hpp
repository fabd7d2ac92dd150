#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace poppack::convert {

/// As much of Python's literals as a .npy header uses.
struct PythonLiteral {
  enum class Type { String, Number, Word, Tuple, List, Dict };

  Type type = Type::Word;
  /// A string as it is spelt, with its quotes and escapes; a number's digits; True, False or None.
  std::string spelling{};
  /// A dict's keys and values take turns.
  std::vector<PythonLiteral> items{};

  /// Throws Error(Corrupt), which gives the place.
  static PythonLiteral parse(std::string_view text);

  /// What is between a string's quotes, or nothing for other types.
  std::string_view unquoted() const;
  /// A tuple or list of numbers, or one number. Throws Error(Corrupt).
  std::vector<std::uint64_t> toShape() const;
  std::string toString() const;
};

}  // namespace poppack::convert
