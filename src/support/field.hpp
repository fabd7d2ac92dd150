#pragma once

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "poppack/attribute.hpp"
#include "poppack/tensor_info.hpp"
#include "support/text.hpp"

// The fields of JSON that people write and read, held as attributes.
namespace poppack::detail {

/// A value that knows its place, so that every complaint can name it. Complaints are
/// Error(InvalidArgument). The value must outlive this.
class Field {
 public:
  Field(const Attribute& value, std::string path) : value_(&value), path_(std::move(path)) {}

  const std::string& path() const { return path_; }
  [[noreturn]] void refuse(const std::string& cause) const {
    throw Error(ErrorCode::InvalidArgument, path_.empty() ? cause : path_ + ": " + cause);
  }

  template <typename T>
  bool is() const {
    return std::holds_alternative<T>(value_->value());
  }

  const std::string& text() const { return as<std::string>("a string"); }
  bool boolean() const { return as<bool>("true or false"); }
  const Attributes& object() const { return as<Attributes>("an object"); }

  std::vector<Field> items() const {
    std::vector<Field> fields;
    for (const Attribute& item : as<Attribute::List>("a list")) {
      fields.emplace_back(item, fmt::format("{}[{}]", path_, fields.size()));
    }
    return fields;
  }
  /// The members of an object whose keys are the user's own.
  std::vector<std::pair<std::string, Field>> members() const {
    std::vector<std::pair<std::string, Field>> fields;
    for (const auto& [key, value] : object()) fields.emplace_back(key, Field(value, pathOf(key)));
    return fields;
  }

  template <typename T>
  T number(T least = 0) const {
    return static_cast<T>(wholeNumber(least, std::numeric_limits<T>::max()));
  }
  template <typename T>
  std::vector<T> numbers() const {
    std::vector<T> result;
    for (const Field& item : items()) result.push_back(item.number<T>());
    return result;
  }

  /// Refuses an object with any key but these.
  void allowOnly(const std::vector<std::string_view>& keys) const {
    for (const auto& [key, value] : object()) {
      if (std::ranges::count(keys, key) != 0) continue;
      Field(value, pathOf(key))
          .refuse(fmt::format("there is no such field here; expected {}", fmt::join(keys, ", ")));
    }
  }
  /// A member that is null counts as missing.
  std::optional<Field> find(const std::string& key) const {
    const auto found = object().find(key);
    if (found == object().end()) return std::nullopt;
    Field field(found->second, pathOf(key));
    return field.is<std::monostate>() ? std::nullopt : std::optional(field);
  }
  Field get(const std::string& key) const {
    if (auto field = find(key)) return *field;
    Field(*value_, pathOf(key)).refuse("this field is required");
  }

  /// What `parse` makes of this string. Its complaint becomes this field's.
  auto parsed(const auto& parse) const {
    const std::string& source = text();
    return checked([&] { return parse(source); });
  }
  auto checked(const auto& work) const {
    try {
      return work();
    } catch (const std::runtime_error& error) {
      refuse(error.what());
    }
  }

 private:
  template <typename T>
  const T& as(const char* expected) const {
    if (!is<T>()) refuseValue(expected);
    return value_->as<T>();
  }
  [[noreturn]] void refuseValue(const std::string& expected) const {
    std::string found = is<Attributes>() ? "an object" : "a list";
    if (!is<Attributes>() && !is<Attribute::List>()) found = value_->toString();
    refuse("expected " + expected + ", not " + found);
  }
  std::uint64_t wholeNumber(std::uint64_t least, std::uint64_t most) const {
    std::optional<std::uint64_t> whole;
    if (is<std::uint64_t>()) whole = value_->as<std::uint64_t>();
    if (is<std::int64_t>() && value_->as<std::int64_t>() >= 0) whole = value_->as<std::int64_t>();
    // Some programs write every number with a point. Below 2^53 that loses nothing.
    if (const double real = is<double>() ? value_->as<double>() : -1;
        real >= 0 && real < 0x1p53 && std::trunc(real) == real) {
      whole = static_cast<std::uint64_t>(real);
    }
    if (!whole || *whole < least || *whole > most) {
      refuseValue(fmt::format("a whole number from {} to {}", least, most));
    }
    return *whole;
  }
  std::string pathOf(const std::string& key) const {
    return path_ + (path_.empty() ? "" : ".") + (printable(key) == key ? key : quote(key));
  }

  const Attribute* value_;
  std::string path_;
};

/// A count or a size that becomes a plain JSON number.
inline Attribute plainNumber(std::uint64_t number) {
  return number > INT64_MAX ? Attribute(number) : Attribute(static_cast<std::int64_t>(number));
}

Attribute plainNumbers(const auto& numbers) {
  Attribute::List list;
  for (const std::uint64_t number : numbers) list.push_back(plainNumber(number));
  return list;
}

inline Attributes tensorFields(const TensorInfo& info) {
  Attributes fields{{"type", info.type.name()}, {"shape", plainNumbers(info.shape)}};
  if (info.type.standard()) return fields;
  fields["block_elements"] = plainNumber(info.type.blockElements());
  fields["block_bytes"] = plainNumber(info.type.blockBytes());
  return fields;
}

/// The type among the tensorFields() of `object`.
inline ElementType elementTypeOf(const Field& object) {
  const Field type = object.get("type");
  const auto elements = object.find("block_elements");
  if (!elements && !object.find("block_bytes")) return type.parsed(ElementType::fromName);
  const std::uint32_t count = elements ? elements->number(1U) : 1;
  const std::uint32_t bytes = object.get("block_bytes").number(1U);
  return type.parsed([&](const std::string& name) { return ElementType(name, count, bytes); });
}

/// The reverse of tensorFields().
inline TensorInfo tensorInfoOf(const Field& object) {
  constexpr std::size_t kMostDimensions = 64;
  TensorInfo info{elementTypeOf(object)};
  const Field shape = object.get("shape");
  info.shape = shape.numbers<std::uint64_t>();
  if (info.shape.size() > kMostDimensions) shape.refuse("a shape has at most 64 dimensions");
  shape.checked([&] { return info.byteSize(); });
  return info;
}

}  // namespace poppack::detail
