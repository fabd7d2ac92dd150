#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <utility>

#include "poppack/buffer.hpp"

// BLAKE2b of RFC 7693. It is fast in plain C++, so a build without OpenSSL has the same keys.
namespace poppack::cache::detail {

using Digest = std::array<std::byte, 32>;

namespace blake2b {

using State = std::array<std::uint64_t, 8>;
using Block = std::array<std::uint64_t, 16>;

inline constexpr State kStart{0x6a09e667f3bcc908, 0xbb67ae8584caa73b, 0x3c6ef372fe94f82b,
                              0xa54ff53a5f1d36f1, 0x510e527fade682d1, 0x9b05688c2b3e6c1f,
                              0x1f83d9abfb41bd6b, 0x5be0cd19137e2179};
// The order in which each round takes a block's words, as hex digits from the left.
inline constexpr std::array<std::uint64_t, 10> kOrders{
    0x0123456789abcdef, 0xea489fd61c02b753, 0xb8c052fdae367194, 0x7931dcbe265a40f8,
    0x905724afe1bc683d, 0x2c6a0b834d75fe19, 0xc51fed4a0763928b, 0xdb7ec13950f4862a,
    0x6fe9b308c2d714a5, 0xa2847615fb9e3cd0};

// Each round has eight steps: one for each column of `work`, and then one for each diagonal.
template <std::size_t Step>
[[gnu::always_inline]] inline void mix(Block& work, const Block& block) {
  constexpr std::size_t kSlant = Step / 4 % 2;
  constexpr std::uint64_t kWords = kOrders[Step / 8 % 10] >> (56 - 8 * (Step % 8));
  std::uint64_t& a = work[Step % 4];
  std::uint64_t& b = work[4 + (Step + kSlant) % 4];
  std::uint64_t& c = work[8 + (Step + 2 * kSlant) % 4];
  std::uint64_t& d = work[12 + (Step + 3 * kSlant) % 4];
  a += b + block[(kWords >> 4) & 15];
  d = std::rotr(d ^ a, 32);
  c += d;
  b = std::rotr(b ^ c, 24);
  a += b + block[kWords & 15];
  d = std::rotr(d ^ a, 16);
  c += d;
  b = std::rotr(b ^ c, 63);
}

template <std::size_t... Steps>
void compress(State& state, const Block& block, std::uint64_t bytesSoFar, bool isLast,
              std::index_sequence<Steps...> /*steps*/) {
  Block work{};
  std::ranges::copy(kStart, std::ranges::copy(state, work.begin()).out);
  work[12] ^= bytesSoFar;
  if (isLast) work[14] = ~work[14];
  (mix<Steps>(work, block), ...);
  for (std::size_t i = 0; i < state.size(); ++i) state[i] ^= work[i] ^ work[i + 8];
}

}  // namespace blake2b

/// With 32 bytes of output, and no key.
inline Digest digestOf(Bytes bytes) {
  static_assert(std::endian::native == std::endian::little);
  blake2b::State state = blake2b::kStart;
  state[0] ^= 0x0101'0000 | sizeof(Digest);
  std::size_t done = 0;
  do {
    blake2b::Block block{};
    const std::size_t size = std::min(sizeof block, bytes.size() - done);
    if (size != 0) std::memcpy(block.data(), bytes.data() + done, size);
    done += size;
    blake2b::compress(state, block, done, done == bytes.size(), std::make_index_sequence<96>());
  } while (done < bytes.size());
  Digest digest{};
  std::memcpy(digest.data(), state.data(), digest.size());
  return digest;
}

}  // namespace poppack::cache::detail
