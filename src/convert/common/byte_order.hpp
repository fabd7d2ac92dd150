#pragma once

#include <cstdint>
#include <vector>

#include "poppack/buffer.hpp"

namespace poppack::convert {

inline constexpr std::size_t kWidestWord = 16;

/// Where the big-endian words are: `count` things of `size` bytes each, from `offset`. A thing is a
/// word, or else a record whose `fields` say the same of it.
struct Words {
  std::uint64_t offset = 0;
  std::uint64_t count = 0;
  std::uint64_t size = 0;
  std::vector<Words> fields{};
};

/// Reverses each word that is wholly in `window`, which holds the bytes from `position` on. Returns
/// how many of its bytes are finished: all, but for a word that its end cuts.
std::size_t swapWords(const Words& words, std::uint64_t position, MutableBytes window);

}  // namespace poppack::convert
