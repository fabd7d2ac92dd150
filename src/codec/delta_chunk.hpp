#pragma once

#include <vector>

#include "poppack/hash.hpp"
#include "support/bytes.hpp"

// What the stored bytes of both delta codecs start with: see spec/deltas.md.
namespace poppack::detail {

inline constexpr std::size_t kMostWindowRanges = 1024;
inline constexpr std::size_t kLargestWindow = 8 * kMiB;

/// Bytes of the base's payload.
struct WindowRange {
  std::uint64_t offset = 0;
  std::uint32_t size = 0;

  std::uint64_t end() const noexcept { return offset + size; }
  friend bool operator==(const WindowRange&, const WindowRange&) = default;
};

/// Ranges in ascending order, none of them empty.
using Window = std::vector<WindowRange>;

std::size_t sizeOf(const Window& window) noexcept;

struct DeltaChunk {
  Hash base;     ///< The digest of the payload that `window` is in.
  Hash decoded;  ///< The hash of the decoded chunk.
  Window window;
  Bytes body;

  /// `body` points into `stored`. Throws Error(Corrupt) if the rest is malformed.
  static DeltaChunk parse(Bytes stored);

  std::size_t storedSize() const noexcept;
  /// `out` has storedSize() bytes.
  void store(MutableBytes out) const;
};

}  // namespace poppack::detail
