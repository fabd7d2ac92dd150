#pragma once

#include <algorithm>
#include <cstdint>
#include <random>

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t most);

namespace poppack::fuzz {

/// Most changes are made in place and away from padding: one that moves bytes breaks every offset.
inline std::size_t mutateInPlace(std::uint8_t* data, std::size_t size, std::size_t most,
                                 unsigned seed) {
  constexpr std::size_t kWindow = 16;
  std::minstd_rand random(seed);
  if (size <= kWindow || random() % 16 == 0) return LLVMFuzzerMutate(data, size, most);
  std::size_t start = 0;
  for (int tries = 0; tries < 8; ++tries) {
    start = random() % (size - kWindow);
    if (std::count(data + start, data + start + kWindow, 0) != kWindow) break;
  }
  LLVMFuzzerMutate(data + start, kWindow, kWindow);
  return size;
}

}  // namespace poppack::fuzz
