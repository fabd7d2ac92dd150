#include "code/formats/formats.hpp"

namespace poppack::code::detail {

std::optional<Description> describeCode(const Region& code, Job& job) {
  for (const auto format :
       {describeElf, describeFatbin, describeBundle, describeSpirv, describePtx}) {
    if (std::optional<Description> found = format(code, job)) {
      found->size = found->storedSize = code.size();
      return found;
    }
  }
  return std::nullopt;
}

}  // namespace poppack::code::detail
