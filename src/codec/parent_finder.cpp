#include "codec/parent_finder.hpp"

#include <algorithm>
#include <bit>
#include <optional>
#include <span>
#include <utility>

#include "support/bytes.hpp"
#include "support/hashing.hpp"

namespace poppack::detail {
namespace {

constexpr std::size_t kReach = std::size_t{UINT16_MAX} + 1;
constexpr std::size_t kSlotsForEachBand = 1 << 14;
// Of the chunks in one slot, latest first.
constexpr unsigned kMostVisited = 32;
constexpr unsigned kMostCompared = 8;
// In thousandths, as costs are too.
constexpr unsigned kMostNovelty = 900;
constexpr unsigned kCostOfRoot = 1000;

// There are 16 bands each of 1, 2, 4 and 8 bins. The narrow ones find distant relatives, and the
// wide ones find a near copy among many relatives.
Bytes bandOf(const Sketch& sketch, std::size_t band) {
  const std::size_t width = std::size_t{1} << band / 16;
  return std::span(sketch).subspan(16 * (width - 1) + band % 16 * width, width);
}

std::optional<std::size_t> slotOf(const Sketch& sketch, std::size_t band) {
  static_assert(kEmptyBin == 0xFFFF);
  const Bytes bins = bandOf(sketch, band);
  if (std::ranges::all_of(bins, [](std::byte one) { return one == std::byte{0xFF}; })) return {};
  return band * kSlotsForEachBand + hash64(bins) % kSlotsForEachBand;
}

// Depth makes loading slower, and leaves less room for descendants. With this charge for it, the
// chains of a library of kernels are half as long as without, and the file is no larger.
unsigned costOf(unsigned novelty, unsigned depth) {
  return novelty + novelty * depth / ParentFinder::kDeepest + 4 * depth;
}

}  // namespace

std::vector<ParentFinder::Match> ParentFinder::find(std::uint32_t number, const Sketch& sketch,
                                                    std::size_t most) {
  std::vector<Match> best;
  for (std::size_t band = 0; band < kBands && !known_.empty(); ++band) {
    const std::optional<std::size_t> slot = slotOf(sketch, band);
    const Bytes bins = bandOf(sketch, band);
    Known* other = slot ? recent(number, latestInSlot_[*slot]) : nullptr;
    for (unsigned visited = 0, compared = 0;
         other != nullptr && visited < kMostVisited && compared < kMostCompared;
         ++visited, other = recent(number, other->earlierInSlot[band])) {
      if (!mayFollow(number, other->number) || !equalBytes(bins, bandOf(other->sketch, band)))
        continue;
      ++compared;
      if (std::exchange(other->comparedWith, number) == number) continue;
      const unsigned novelty = noveltyOf(sketch, other->sketch);
      const unsigned cost = costOf(novelty, other->depth + 1);
      if (novelty > kMostNovelty || cost >= kCostOfRoot) continue;
      best.insert(std::ranges::upper_bound(best, cost, {}, &Match::cost),
                  {other->number, novelty, cost});
      if (best.size() > most) best.pop_back();
    }
  }
  return best;
}

ParentFinder::Known* ParentFinder::recent(std::uint32_t number, std::uint32_t earlier) {
  return earlier != kNone && number - earlier < kReach ? &known_[earlier % kReach] : nullptr;
}

bool ParentFinder::mayFollow(std::uint32_t number, std::uint32_t parent) const {
  if (number - parent >= kReach || parent % kReach >= known_.size()) return false;
  const Known& known = known_[parent % kReach];
  return known.number == parent && known.depth < kDeepest && known.root >= firstRoot_;
}

void ParentFinder::add(std::uint32_t number, const Sketch& sketch, std::uint32_t distance) {
  latestInSlot_.resize(kBands * kSlotsForEachBand, kNone);
  known_.reserve(std::bit_ceil(number % kReach + 1));
  known_.resize(std::max(known_.size(), number % kReach + 1));
  Known& known = known_[number % kReach] = {.number = number, .sketch = sketch};
  correct(number, distance);
  for (std::size_t band = 0; band < kBands; ++band) {
    const std::optional<std::size_t> slot = slotOf(sketch, band);
    known.earlierInSlot[band] = slot ? std::exchange(latestInSlot_[*slot], number) : kNone;
  }
}

void ParentFinder::correct(std::uint32_t number, std::uint32_t distance) {
  Known& known = known_[number % kReach];
  const Known& parent = known_[(number - distance) % kReach];
  if (known.number != number || parent.number != number - distance) return;
  known.root = distance == 0 ? number : parent.root;
  known.depth = distance == 0 ? 0 : parent.depth + 1;
}

}  // namespace poppack::detail
