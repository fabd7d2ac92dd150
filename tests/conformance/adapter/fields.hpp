#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <optional>
#include <string>

#include "poppack/poppack.hpp"

// The library behind the protocol of spec/conformance.md.
namespace poppack::conformance {

/// A request, or a map in a canonical descriptor.
class Fields {
 public:
  explicit Fields(const Attribute& map) : map_(map.as<Attributes>()) {}

  const Attribute& operator[](const std::string& key) const { return map_.at(key); }
  bool has(const std::string& key) const { return map_.contains(key) && map_.at(key) != nullptr; }
  const std::string& text(const std::string& key) const { return map_.at(key).as<std::string>(); }
  bool flag(const std::string& key) const { return map_.at(key).as<bool>(); }
  const Attribute::List& list(const std::string& key) const {
    return map_.at(key).as<Attribute::List>();
  }

 private:
  Attributes map_;
};

inline std::string hexOf(Bytes bytes) {
  const auto* first = reinterpret_cast<const unsigned char*>(bytes.data());
  return fmt::format("{:02x}", fmt::join(first, first + bytes.size(), ""));
}

inline Target targetFrom(const Fields& fields) {
  Target target;
  for (const auto& [key, value] : fields["properties"].as<Attributes>()) {
    target.properties[key] = value.as<std::string>();
  }
  for (const Attribute& one : fields.list("features"))
    target.features.insert(one.as<std::string>());
  return target;
}

/// Nothing if `op` is not a reader's.
std::optional<Attributes> answerAsReader(const Fields& request);
void actAsWriter(const Fields& request);

}  // namespace poppack::conformance
