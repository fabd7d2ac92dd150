#pragma once

#include <vector>

#include "codec/delta_chunk.hpp"

namespace poppack::detail {

/// Finds the parts of a base that resemble a chunk, wherever they have moved to. It keeps the
/// places of a sample of the base's short strings. A string's own bytes decide whether it is in the
/// sample, so a chunk picks the same ones. A larger base is sampled more thinly, so the memory is
/// at most 32 MiB.
class WindowFinder {
 public:
  /// No window is larger. A base of this size needs no finder, as it is a window itself.
  static constexpr std::size_t kWindowSize = 2 * kMiB;

  explicit WindowFinder(std::uint64_t baseSize);

  /// Takes the base's bytes from `offset`. Call it for the whole base, in order.
  void add(std::uint64_t offset, Bytes bytes);

  /// Empty if nothing resembles `chunk`. Several threads may call it at once.
  Window windowFor(Bytes chunk) const;

 private:
  struct Slot {
    std::uint32_t check = 0;  // 0 if the slot is free.
    std::uint32_t block : 31 = 0;
    std::uint32_t isRepeated : 1 = 0;
  };

  void forEachSample(Bytes bytes, const auto& visit) const;

  std::uint64_t baseSize_;
  int sparsenessLog2_;
  std::vector<Slot> slots_;
};

}  // namespace poppack::detail
