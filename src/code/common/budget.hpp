#pragma once

#include <atomic>
#include <cstdint>
#include <string>
#include <string_view>

#include "support/code_fields.hpp"
#include "support/region.hpp"

namespace poppack::code::detail {

using poppack::detail::Fields;
using poppack::detail::Region;
using poppack::detail::require;

/// Bounds the work of describing one payload, however its tables overlap or expand. It throws
/// Error(LimitExceeded). Safe to share among threads.
class Budget {
 public:
  explicit Budget(std::uint64_t inputSize);

  /// `code`, with each read charged to this Budget, which must outlive it. Going past its end
  /// throws Error(Corrupt).
  Region metered(const Region& code);
  /// The same for bytes in memory, whose short reads are cheap.
  Region metered(const View& bytes);
  /// A copy of `code` in memory.
  Region loaded(const Region& code);

  /// Call before working through `size` bytes.
  void spend(std::uint64_t size);
  /// Call before holding `size` bytes in one piece.
  void requireRoomFor(std::uint64_t size) const;
  /// A copy of `text`, at the cost of keeping it in a list with `beside` further bytes.
  std::string keep(std::string_view text, std::uint64_t beside = sizeof(std::string));

 private:
  [[noreturn]] void refuse() const;

  std::uint64_t mostSpent_;
  std::uint64_t mostKept_;
  std::atomic<std::uint64_t> spent_ = 0;
  std::atomic<std::uint64_t> kept_ = 0;
  std::atomic<std::uint64_t> lastChunk_ = 0;
};

}  // namespace poppack::code::detail
