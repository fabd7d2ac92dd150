#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "poppack/error.hpp"

namespace poppack {

class Attribute;

/// Named values of your own, to attach to a section or to a whole segment (see SegmentInfo). Keep
/// them small: they are stored in the file's index, which is read whenever the file is opened. Put
/// large data in opaque sections.
using Attributes = std::map<std::string, Attribute, std::less<>>;

/// One typed value: null, a bool, a signed or unsigned integer, a float, a double, UTF-8 text,
/// bytes, a list or a map. The type is part of the value: 1, 1U, 1.0F and 1.0 all differ, and so do
/// 0.0 and -0.0. Braces alone do not make a list: write Attribute::List{1}, or pass a vector.
class POPPACK_API Attribute {
 public:
  using Blob = std::vector<std::byte>;
  using List = std::vector<Attribute>;
  using Value = std::variant<std::monostate, bool, std::int64_t, std::uint64_t, float, double,
                             std::string, Blob, List, Attributes>;

  Attribute() = default;
  Attribute(const Attribute& other);
  Attribute(Attribute&& other) noexcept;
  Attribute& operator=(Attribute other) noexcept;
  ~Attribute();

  Attribute(std::nullptr_t) {}
  template <std::integral T>
  Attribute(T number) : value_(static_cast<Widened<T>>(number)) {}
  /// Deleted because char is signed on some platforms and unsigned on others, so the value would
  /// depend on the platform.
  Attribute(char) = delete;
  Attribute(float number) : value_(number) {}
  Attribute(double number) : value_(number) {}
  Attribute(const char* text) : value_(std::string(text)) {}
  Attribute(std::string_view text) : value_(std::string(text)) {}
  Attribute(std::string text) : value_(std::move(text)) {}
  Attribute(Blob bytes) : value_(std::move(bytes)) {}
  Attribute(List list) : value_(std::move(list)) {}
  Attribute(Attributes map) : value_(std::move(map)) {}
  template <std::convertible_to<Attribute> T>
  Attribute(const std::vector<T>& items) : value_(List(items.begin(), items.end())) {}
  /// Makes a map if the keys are strings, and otherwise a list of [key, value] lists.
  template <std::convertible_to<Attribute> K, std::convertible_to<Attribute> V>
  Attribute(const std::map<K, V>& map) {
    if constexpr (std::same_as<K, std::string>) {
      value_ = Attributes(map.begin(), map.end());
    } else {
      List& pairs = value_.emplace<List>();
      for (const auto& [key, item] : map) pairs.emplace_back(List{key, item});
    }
  }

  /// The underlying variant, for std::visit and std::get_if.
  [[nodiscard]] const Value& value() const noexcept POPPACK_BORROWED { return value_; }

  /// The value as a T, which must be one of Value's types. Converts nothing: throws Error(Mismatch)
  /// if the value has another type.
  template <typename T>
  const T& as() const POPPACK_BORROWED {
    if (const T* held = std::get_if<T>(&value_)) return *held;
    failAs(Value(std::in_place_type<T>).index());
  }

  /// Encodes the value as in spec/format.md. Equal values give equal bytes on every platform.
  [[nodiscard]] Blob canonicalBytes() const;
  /// Decodes the result of canonicalBytes(). Throws Error(Corrupt) for invalid bytes, or
  /// Error(LimitExceeded) if the value is nested deeper than the default Limits::maxNesting.
  static Attribute fromCanonicalBytes(std::span<const std::byte> bytes);
  /// The exact value as one line of readable text, safe to print.
  [[nodiscard]] std::string toString() const;

  /// True if both the types and the values are equal. Floats are compared bit for bit.
  bool operator==(const Attribute& other) const;

 private:
  template <typename T>
  using Widened =
      std::conditional_t<std::same_as<T, bool>, bool,
                         std::conditional_t<std::is_signed_v<T>, std::int64_t, std::uint64_t>>;

  [[noreturn]] void failAs(std::size_t wanted) const;

  Value value_;
};

}  // namespace poppack
