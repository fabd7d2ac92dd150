#include <algorithm>
#include <cstdlib>

#include "os/process/environment.hpp"
#include "os/unix/extensions.hpp"
#include "support/fail.hpp"

namespace poppack::os {

char pathListSeparator() noexcept { return ':'; }

std::optional<std::string> rawVariable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? std::nullopt : std::optional<std::string>(value);
}

std::vector<std::pair<std::string, std::string>> allRawVariables() {
  std::vector<std::pair<std::string, std::string>> variables;
  for (char** item = environment(); item != nullptr && *item != nullptr; ++item) {
    const std::string_view line = *item;
    const std::string_view name = line.substr(0, line.find('='));
    variables.emplace_back(name, line.substr(std::min(name.size() + 1, line.size())));
  }
  return variables;
}

void setVariable(const char* name, const std::string& value) {
  if (::setenv(name, value.c_str(), 1) != 0) detail::failSystem("set a variable");
}

void unsetVariable(const char* name) { ::unsetenv(name); }

}  // namespace poppack::os
