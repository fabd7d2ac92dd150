#include "codec/window_finder.hpp"

#include <algorithm>
#include <array>
#include <bit>

#include "io/buffer.hpp"
#include "support/hashing.hpp"

namespace poppack::detail {
namespace {

// Addresses in code change every few dozen bytes, so a longer string would seldom be found again.
constexpr std::size_t kSampleSize = 24;
constexpr int kLeastSparsenessLog2 = 7;
constexpr int kMostSlotsLog2 = 22;
// A window is made of whole blocks of the base.
constexpr std::uint64_t kBlockSize = 16 * kKiB;
constexpr std::size_t kMostBlocks = WindowFinder::kWindowSize / kBlockSize;

// What one string counts for. One that the base has in several places says little about where the
// chunk came from. One that it has once speaks for the neighbouring blocks too.
constexpr std::uint32_t kWeightIfUnique = 8;
constexpr std::uint32_t kWeightOfNeighbour = 2;
constexpr std::uint32_t kWeightIfRepeated = 1;
constexpr std::uint32_t kLeastWeight = 3;

struct BlockWeight {
  std::uint32_t block;
  std::uint32_t weight;
};

// Sets marks[i] to zero where position i is to be sampled. That is about one position in 128, and
// none in a run of zeros. It depends only on the bytes there, so moved content has the same
// samples.
void markCandidates(const std::uint8_t* bytes, std::size_t count, std::uint8_t* marks) {
  constexpr int kMask = (1 << kLeastSparsenessLog2) - 1;
#pragma omp simd
  for (std::size_t i = 0; i < count; ++i) {
    const int some = (bytes[i] + bytes[i + 3] + 0x35) ^ bytes[i + 1];
    marks[i] = static_cast<std::uint8_t>((some + (bytes[i + 2] ^ bytes[i + 6])) & kMask);
  }
}

// The blocks with the highest total weight, in order.
std::vector<BlockWeight> heaviestBlocks(std::vector<BlockWeight> weights) {
  std::ranges::sort(weights, {}, &BlockWeight::block);
  std::vector<BlockWeight> sums;
  for (const BlockWeight& one : weights) {
    if (sums.empty() || sums.back().block != one.block) sums.push_back({one.block, 0});
    sums.back().weight += one.weight;
  }
  std::erase_if(sums, [](const BlockWeight& one) { return one.weight < kLeastWeight; });
  std::ranges::sort(sums, std::greater(),
                    [](const BlockWeight& one) { return std::pair(one.weight, one.block); });
  sums.resize(std::min(sums.size(), kMostBlocks));
  std::ranges::sort(sums, {}, &BlockWeight::block);
  return sums;
}

}  // namespace

WindowFinder::WindowFinder(std::uint64_t baseSize) : baseSize_(baseSize) {
  const auto sizeLog2 = static_cast<int>(std::bit_width(baseSize));
  sparsenessLog2_ = std::max(kLeastSparsenessLog2, sizeLog2 - kMostSlotsLog2);
  const int slotsLog2 = std::clamp(sizeLog2 - sparsenessLog2_ + 1, 0, kMostSlotsLog2);
  reserveMore(slots_, std::size_t{1} << slotsLog2);
  slots_.resize(std::size_t{1} << slotsLog2);
}

// Calls `visit(position, slot, check)`.
void WindowFinder::forEachSample(Bytes bytes, const auto& visit) const {
  constexpr std::uint64_t kScramble = 0x9E3779B97F4A7C15;
  const std::uint64_t threshold = UINT64_MAX >> (sparsenessLog2_ - kLeastSparsenessLog2);
  std::array<std::uint8_t, 4 * kKiB> marks;
  for (std::size_t start = 0; start + kSampleSize < bytes.size(); start += marks.size()) {
    const std::size_t count = std::min(marks.size(), bytes.size() - kSampleSize - start);
    markCandidates(reinterpret_cast<const std::uint8_t*>(&bytes[start]), count, marks.data());
    for (std::size_t at = 0; at < count; at += kSampleSize / 2) {
      const void* found = std::memchr(&marks[at], 0, count - at);
      if (found == nullptr) break;
      at = static_cast<const std::uint8_t*>(found) - marks.data();
      const std::uint64_t hash = hash64(bytes.subspan(start + at, kSampleSize));
      if (hash * kScramble > threshold) continue;
      visit(start + at, hash & (slots_.size() - 1), static_cast<std::uint32_t>(hash >> 32) | 1);
    }
  }
}

void WindowFinder::add(std::uint64_t offset, Bytes bytes) {
  forEachSample(bytes, [&](std::size_t at, std::size_t place, std::uint32_t check) {
    Slot& slot = slots_[place];
    const auto block = static_cast<std::uint32_t>((offset + at) / kBlockSize);
    if (slot.check == 0) slot = {check, block & INT32_MAX, 0};
    if (slot.check == check && slot.block != block) slot.isRepeated = 1;
  });
}

Window WindowFinder::windowFor(Bytes chunk) const {
  std::vector<BlockWeight> weights;
  const auto addWeight = [&](std::uint32_t block, std::uint32_t weight) {
    if (block * kBlockSize >= baseSize_) return;
    // Most strings follow another from the same block, so this keeps the list short.
    for (BlockWeight& recent : std::span(weights).last(std::min<std::size_t>(weights.size(), 4))) {
      if (recent.block == block) recent.weight += std::exchange(weight, 0);
    }
    if (weight != 0) weights.push_back({block, weight});
  };
  forEachSample(chunk, [&](std::size_t /*at*/, std::size_t place, std::uint32_t check) {
    const Slot& slot = slots_[place];
    if (slot.check != check) return;
    const std::uint32_t block = slot.block;
    if (slot.isRepeated != 0) return addWeight(block, kWeightIfRepeated);
    addWeight(block, kWeightIfUnique);
    addWeight(block + 1, kWeightOfNeighbour);
    if (block != 0) addWeight(block - 1, kWeightOfNeighbour);
  });
  Window window;
  for (const BlockWeight& one : heaviestBlocks(std::move(weights))) {
    const std::uint64_t offset = one.block * kBlockSize;
    if (window.empty() || window.back().end() != offset) window.push_back({offset, 0});
    window.back().size += static_cast<std::uint32_t>(std::min(kBlockSize, baseSize_ - offset));
  }
  return window;
}

}  // namespace poppack::detail
