#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace poppack::cache::detail {

/// Keeps the values of this process's environment variables out of text that is to be stored.
class VariableMask {
 public:
  VariableMask();

  bool isVariable(std::string_view name, std::string_view value) const;
  /// The first `limit` bytes of `text`, with ${NAME} in place of each value of 8 bytes or more.
  /// Shorter values occur in any text by chance.
  std::string applyTo(std::string_view text, std::size_t limit) const;
  std::string applyTo(std::string_view text) const { return applyTo(text, text.size()); }

 private:
  std::vector<std::pair<std::string, std::string>> variables_;
};

}  // namespace poppack::cache::detail
