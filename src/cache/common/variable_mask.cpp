#include "cache/common/variable_mask.hpp"

#include <algorithm>
#include <map>

#include "os/process/environment.hpp"

namespace poppack::cache::detail {

VariableMask::VariableMask() : variables_(os::allRawVariables()) {
  std::ranges::stable_sort(variables_, std::greater(),
                           [](const auto& variable) { return variable.second.size(); });
}

bool VariableMask::isVariable(std::string_view name, std::string_view value) const {
  return std::ranges::any_of(variables_, [&](const auto& variable) {
    return variable.first == name && variable.second == value;
  });
}

std::string VariableMask::applyTo(std::string_view text, std::size_t limit) const {
  constexpr std::size_t kShortestMasked = 8;
  limit = std::min(limit, text.size());
  std::map<std::size_t, const std::pair<std::string, std::string>*> longestAt;
  for (const auto& variable : variables_) {
    const std::string& value = variable.second;
    if (value.size() < kShortestMasked) break;
    // A value that the limit would cut is found too.
    const std::string_view searched = text.substr(0, limit + value.size() - 1);
    for (std::size_t at = 0; (at = searched.find(value, at)) != searched.npos; at += value.size()) {
      longestAt.emplace(at, &variable);
    }
  }
  std::string masked;
  std::size_t done = 0;
  for (const auto& [at, variable] : longestAt) {
    if (at >= done) masked.append(text, done, at - done).append("${" + variable->first + '}');
    done = std::max(done, at + variable->second.size());
  }
  if (done < limit) masked.append(text, done, limit - done);
  return masked;
}

}  // namespace poppack::cache::detail
