#pragma once

#include <vector>

#include "codec/sketch.hpp"

namespace poppack::detail {

/// Finds the earlier chunk that a new one is best stored against. It compares a bounded number of
/// sketches for each, and takes at most 56 MiB. Chunks are known by their numbers in the segment,
/// which must ascend.
class ParentFinder {
 public:
  /// A chain and its root are 24 ranges, which come from a server in three rounds of requests.
  static constexpr unsigned kDeepest = 23;

  struct Match {
    std::uint32_t parent;
    unsigned novelty;  ///< See noveltyOf().
    unsigned cost;
  };

  /// Up to `most` similar chunks that it may follow, best first.
  std::vector<Match> find(std::uint32_t number, const Sketch& sketch, std::size_t most);
  /// Whether `parent` was added, is near enough, and has a chain that may grow.
  bool mayFollow(std::uint32_t number, std::uint32_t parent) const;

  /// `distance` is that to its parent, or 0.
  void add(std::uint32_t number, const Sketch& sketch, std::uint32_t distance);
  /// For a chunk that was stored otherwise than add() was told. Its descendants need this too.
  void correct(std::uint32_t number, std::uint32_t distance);
  /// From now on, chains with earlier roots do not grow.
  void requireRootsFrom(std::uint32_t number) noexcept { firstRoot_ = number; }

 private:
  // A band is a few bins of a sketch. Chunks that agree in a whole band are compared.
  static constexpr std::size_t kBands = 64;
  static constexpr std::uint32_t kNone = UINT32_MAX;

  struct Known {
    std::uint32_t number = kNone;
    std::uint32_t root = 0;
    std::uint32_t depth = 0;
    std::uint32_t comparedWith = kNone;
    Sketch sketch{};
    std::array<std::uint32_t, kBands> earlierInSlot{};
  };

  Known* recent(std::uint32_t number, std::uint32_t earlier);

  std::vector<Known> known_;  // By number, modulo the longest distance.
  std::vector<std::uint32_t> latestInSlot_;
  std::uint32_t firstRoot_ = 0;
};

}  // namespace poppack::detail
