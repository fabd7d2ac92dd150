#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "support/code_fields.hpp"
#include "support/region.hpp"

namespace poppack::code::detail {

using poppack::detail::Fields;
using poppack::detail::Region;
using poppack::detail::require;

/// Bounds the work of describing one payload, however its tables overlap or expand.
class Budget {
 public:
  /// `code`, with each read charged to this Budget, which must outlive it. Going past its end
  /// throws Error(Corrupt).
  Region metered(const Region& code);
  /// Call before making `size` bytes. Throws Error(LimitExceeded).
  void spend(std::uint64_t size);
  /// A copy of `text`, at the cost of keeping it in a list.
  std::string keep(std::string_view text);

 private:
  std::uint64_t spent_ = 0;
  std::uint64_t lastChunk_ = 0;
};

}  // namespace poppack::code::detail
