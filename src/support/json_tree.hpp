#pragma once

#include <nlohmann/json.hpp>
#include <sstream>
#include <string_view>

namespace poppack::detail {

/// Owns a JSON value. nlohmann::json allocates while it is destroyed, and so ends the process when
/// memory has run out. This frees the value without allocating.
class JsonTree {
 public:
  explicit JsonTree(nlohmann::json value = {}) noexcept : root(std::move(value)) {}
  JsonTree(JsonTree&&) noexcept = default;
  ~JsonTree() { empty(root); }  // NOLINT(bugprone-exception-escape)

  /// `text` is known to be valid, and not nested deeply.
  static JsonTree parse(std::string_view text) {
    JsonTree tree;
    std::istringstream in{std::string(text)};
    in >> tree.root;  // Unlike json::parse(), this leaves half a result with us.
    return tree;
  }

  nlohmann::json root;

 private:
  static void empty(nlohmann::json& value) {
    if (!value.is_structured()) return;
    for (nlohmann::json& item : value) empty(item);
    value.clear();
  }
};

}  // namespace poppack::detail
