#include "field.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "common/text.hpp"

namespace poppack::tools {

void Field::refuse(const std::string& cause) const {
  throw Error(ErrorCode::InvalidArgument, path_.empty() ? cause : path_ + ": " + cause);
}

std::vector<Field> Field::items() const {
  std::vector<Field> fields;
  for (const Attribute& item : as<Attribute::List>("a list")) {
    fields.emplace_back(item, fmt::format("{}[{}]", path_, fields.size()));
  }
  return fields;
}

std::vector<std::pair<std::string, Field>> Field::members() const {
  std::vector<std::pair<std::string, Field>> fields;
  for (const auto& [key, value] : object()) fields.emplace_back(key, Field(value, pathOf(key)));
  return fields;
}

void Field::allowOnly(const std::vector<std::string_view>& keys) const {
  for (const auto& [key, value] : object()) {
    if (std::ranges::count(keys, key) != 0) continue;
    Field(value, pathOf(key))
        .refuse(fmt::format("there is no such field here; expected {}", fmt::join(keys, ", ")));
  }
}

std::optional<Field> Field::find(const std::string& key) const {
  const auto found = object().find(key);
  if (found == object().end()) return std::nullopt;
  Field field(found->second, pathOf(key));
  return field.is<std::monostate>() ? std::nullopt : std::optional(field);
}

Field Field::get(const std::string& key) const {
  if (auto field = find(key)) return *field;
  Field(*value_, pathOf(key)).refuse("this field is required");
}

void Field::refuseValue(const std::string& expected) const {
  std::string found = is<Attributes>() ? "an object" : "a list";
  if (!is<Attributes>() && !is<Attribute::List>()) found = value_->toString();
  refuse("expected " + expected + ", not " + found);
}

std::uint64_t Field::wholeNumber(std::uint64_t least, std::uint64_t most) const {
  std::optional<std::uint64_t> number;
  if (is<std::uint64_t>()) number = value_->as<std::uint64_t>();
  if (is<std::int64_t>() && value_->as<std::int64_t>() >= 0) number = value_->as<std::int64_t>();
  // Some programs write every number with a point. Below 2^53 that loses nothing.
  if (const double real = is<double>() ? value_->as<double>() : -1;
      real >= 0 && real < 0x1p53 && std::trunc(real) == real) {
    number = static_cast<std::uint64_t>(real);
  }
  if (!number || *number < least || *number > most) {
    refuseValue(fmt::format("a whole number from {} to {}", least, most));
  }
  return *number;
}

std::string Field::pathOf(const std::string& key) const {
  return path_ + (path_.empty() ? "" : ".") + quotedIfUnsafe(key);
}

}  // namespace poppack::tools
