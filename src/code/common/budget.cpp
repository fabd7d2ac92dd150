#include "code/common/budget.hpp"

namespace poppack::code::detail {

using namespace poppack::detail;

void Budget::spend(std::uint64_t size) {
  if (size > Region::kMostAtOnce || (spent_ += size) > 2048 * kMiB) {
    fail(ErrorCode::LimitExceeded,
         "describing the code would take over 512 MiB at once, or over 2 GiB in all");
  }
}

// Even a short read checks a whole chunk if the last was in another, so very many are refused too.
Region Budget::metered(const Region& code) {
  const auto fetch = [this, code](std::uint64_t offset, MutableBytes out) {
    const bool isNear = std::exchange(lastChunk_, offset / kMiB) == offset / kMiB;
    spend(std::max<std::uint64_t>(out.size(), isNear ? 16 * kKiB : 256 * kKiB));
    code.read(offset, out);
  };
  return {code.size(), fetch, {}, ErrorCode::Corrupt};
}

std::string Budget::keep(std::string_view text) {
  // What is kept adds up, so it counts for more than what is only read.
  spend(4 * (sizeof(std::string) + text.size()));
  return std::string(text);
}

}  // namespace poppack::code::detail
