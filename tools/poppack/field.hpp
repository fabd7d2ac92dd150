#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "poppack/attribute.hpp"

namespace poppack::tools {

/// A value in a manifest that knows its place, so that every complaint can name it. Complaints are
/// Error(InvalidArgument). The value must outlive this.
class Field {
 public:
  Field(const Attribute& value, std::string path) : value_(&value), path_(std::move(path)) {}

  const std::string& path() const { return path_; }
  [[noreturn]] void refuse(const std::string& cause) const;

  template <typename T>
  bool is() const {
    return std::holds_alternative<T>(value_->value());
  }

  const std::string& text() const { return as<std::string>("a string"); }
  bool boolean() const { return as<bool>("true or false"); }
  const Attributes& object() const { return as<Attributes>("an object"); }
  std::vector<Field> items() const;
  /// The members of an object whose keys are the user's own.
  std::vector<std::pair<std::string, Field>> members() const;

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
  void allowOnly(const std::vector<std::string_view>& keys) const;
  /// A member that is null counts as missing.
  std::optional<Field> find(const std::string& key) const;
  Field get(const std::string& key) const;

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
  [[noreturn]] void refuseValue(const std::string& expected) const;
  std::uint64_t wholeNumber(std::uint64_t least, std::uint64_t most) const;
  std::string pathOf(const std::string& key) const;

  const Attribute* value_;
  std::string path_;
};

}  // namespace poppack::tools
