#include "code/common/job.hpp"

#include <algorithm>
#include <array>

#include "support/bytes.hpp"
#include "support/hashing.hpp"

namespace poppack::code::detail {

using namespace poppack::detail;

Kernel& Job::addKernel(Description& code, std::string_view name) {
  code.kernels.push_back({budget.keep(name, sizeof(Kernel))});
  return code.kernels.back();
}

void Job::digest(Kernel& kernel, const Region& bytes) const {
  if (!withDigests) return;
  const std::string all = bytes.start(bytes.size());
  const std::array both{kernel.digest, hash128(all)};
  kernel.digest = hash128(both);
}

void Job::decodeEach(std::size_t count, const std::function<std::uint64_t(std::size_t)>& sizeOf,
                     const Task& decode) const {
  for (const bool isLarge : {false, true}) {
    parallelFor(count, isLarge ? 1 : threads, [&](std::size_t index, unsigned worker) {
      if ((sizeOf(index) > 32 * kMiB) == isLarge) decode(index, worker);
    });
  }
}

std::uint64_t findMark(const Region& code, std::uint64_t offset,
                       std::initializer_list<std::string_view> marks) {
  constexpr std::uint64_t kLongestMark = 32;
  // What is sought is usually near.
  for (std::uint64_t step = 64; offset < code.size();
       step = std::min<std::uint64_t>(64 * step, kMiB)) {
    const std::string piece =
        code.text(offset, std::min(step + kLongestMark, code.size() - offset), "padding");
    std::uint64_t first = step;
    for (const std::string_view mark : marks)
      first = std::min<std::uint64_t>(first, piece.find(mark));
    offset += first;
    if (first < step) return offset;
  }
  return code.size();
}

}  // namespace poppack::code::detail
