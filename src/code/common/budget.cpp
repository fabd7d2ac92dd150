#include "code/common/budget.hpp"

#include <algorithm>

#include "support/bytes.hpp"
#include "support/fail.hpp"

namespace poppack::code::detail {

using namespace poppack::detail;

// Real libraries of kernels decode to 20 times their size.
Budget::Budget(std::uint64_t inputSize)
    : mostSpent_(2048 * kMiB + 64 * std::min(inputSize, kImpossibleSize >> 16)),
      mostKept_(512 * kMiB + std::min(inputSize, kImpossibleSize)) {}

void Budget::refuse() const {
  fail(ErrorCode::LimitExceeded,
       "describing the code would take over 512 MiB at once, or over {} MiB in all",
       mostSpent_ / kMiB);
}

void Budget::spend(std::uint64_t size) {
  if (size > mostSpent_ || (spent_ += size) > mostSpent_) refuse();
}

void Budget::requireRoomFor(std::uint64_t size) const {
  if (size > Region::kMostAtOnce) refuse();
}

// Even a short read checks a whole chunk if the last was in another, so very many are refused too.
Region Budget::metered(const Region& code) {
  const auto fetch = [this, code](std::uint64_t offset, MutableBytes out) {
    const bool isNear = lastChunk_.exchange(offset / kMiB) == offset / kMiB;
    spend(std::max<std::uint64_t>(out.size(), isNear ? 16 * kKiB : 256 * kKiB));
    code.read(offset, out);
  };
  return {code.size(), fetch, {}, ErrorCode::Corrupt};
}

Region Budget::metered(const View& bytes) {
  const auto fetch = [this, bytes](std::uint64_t offset, MutableBytes out) {
    spend(std::max<std::uint64_t>(out.size(), 256));
    copyBytes(Bytes(bytes).subspan(offset, out.size()), out.data());
  };
  return {bytes.size(), fetch, {}, ErrorCode::Corrupt};
}

Region Budget::loaded(const Region& code) {
  requireRoomFor(code.size());
  Buffer bytes(code.size());
  code.read(0, bytes);
  return metered(takeOver(std::move(bytes)));
}

std::string Budget::keep(std::string_view text, std::uint64_t beside) {
  if ((kept_ += text.size() + beside) > mostKept_) refuse();
  return std::string(text);
}

}  // namespace poppack::code::detail
