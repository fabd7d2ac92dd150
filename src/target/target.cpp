#include "poppack/target.hpp"

#include <algorithm>
#include <vector>

#include "support/text.hpp"

namespace poppack {

bool Target::fits(const Target& device) const {
  return std::ranges::includes(device.properties, properties) &&
         std::ranges::includes(device.features, features);
}

std::string Target::toString() const {
  std::vector<std::string> terms;
  terms.reserve(properties.size() + features.size());
  for (const auto& [key, value] : properties) terms.push_back(fmt::format("{}={}", key, value));
  for (const std::string& feature : features) terms.push_back('+' + feature);
  return terms.empty() ? "any" : detail::join(terms, ",", detail::printable);
}

}  // namespace poppack
