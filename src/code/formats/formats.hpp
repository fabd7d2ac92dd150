#pragma once

#include <optional>

#include "code/common/budget.hpp"
#include "poppack/code.hpp"

// Each gives nothing unless the code starts as its format does.
namespace poppack::code::detail {

std::optional<Description> describeElf(const Region& code, Budget& budget);
std::optional<Description> describePtx(const Region& code, Budget& budget);
std::optional<Description> describeSpirv(const Region& code, Budget& budget);
std::optional<Description> describeFatbin(const Region& code, Budget& budget);
std::optional<Description> describeBundle(const Region& code, Budget& budget);

inline Target targetFor(const std::string& api, const std::string& arch) {
  if (arch.empty()) return {{{"api", api}}};
  return {{{"api", api}, {"arch", arch}}};
}

}  // namespace poppack::code::detail
