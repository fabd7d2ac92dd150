#include "codec/sketch.hpp"

#include <algorithm>
#include <bit>

namespace poppack::detail {
namespace {

// Each byte leaves the 64 bits of the hash 16 steps after it came in.
constexpr int kShiftForEachByte = 4;

constexpr std::array<std::uint64_t, 256> kHashOfByte = [] {
  std::array<std::uint64_t, 256> hashes{};
  std::uint64_t state = 0;
  for (std::uint64_t& hash : hashes) {
    hash = state += 0x9E3779B97F4A7C15;
    for (int round = 0; round < 3; ++round) hash = (hash ^ hash >> 31) * 0xD6E8FEB86659FD93;
  }
  return hashes;
}();

// Like a float, so that order is kept, and the small minima of a large chunk still differ.
std::uint16_t asTinyFloat(std::uint32_t least) {
  constexpr int kFractionBits = 11;
  if (least == UINT32_MAX) return kEmptyBin;
  const auto exponent = static_cast<unsigned>(std::bit_width(least | 1U)) - 1;
  const std::uint64_t fraction = (std::uint64_t{least} << kFractionBits) >> exponent;
  return static_cast<std::uint16_t>(exponent << kFractionBits | fraction % (1U << kFractionBits));
}

}  // namespace

Sketch sketchOf(Bytes chunk) noexcept {
  std::array<std::uint32_t, Sketch().size()> bins;
  bins.fill(UINT32_MAX);
  std::uint32_t* const least = bins.data();
  const std::uint64_t* const hashOfByte = kHashOfByte.data();
  std::uint64_t hash = 0;
  for (const std::byte *at = chunk.data(), *end = at + chunk.size(); at != end; ++at) {
    hash = (hash << kShiftForEachByte) + hashOfByte[static_cast<std::uint8_t>(*at)];
    // The top 8 bits choose the bin, and the next 31 compete in it.
    const auto value = static_cast<std::uint32_t>(hash << 8 >> 33);
    if (value < least[hash >> 56]) [[unlikely]]
      least[hash >> 56] = value;
  }
  Sketch sketch;
  std::ranges::transform(bins, sketch.begin(), asTinyFloat);
  return sketch;
}

// Where the other's is less, the bin says nothing about the strings of this chunk.
unsigned noveltyOf(const Sketch& chunk, const Sketch& other) noexcept {
  const std::uint16_t* const ours = chunk.data();
  const std::uint16_t* const theirs = other.data();
  unsigned novel = 0;
  unsigned shared = 0;
#pragma omp simd reduction(+ : novel, shared)
  for (std::size_t i = 0; i < std::tuple_size_v<Sketch>; ++i) {
    novel += static_cast<unsigned>(ours[i] < theirs[i]);
    shared +=
        static_cast<unsigned>(ours[i] == theirs[i]) & static_cast<unsigned>(ours[i] != kEmptyBin);
  }
  return 1000 * (2 * novel + 1) / (2 * (novel + shared) + 1);
}

}  // namespace poppack::detail
