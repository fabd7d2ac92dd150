#pragma once

#include <cstdint>

#include "poppack/source.hpp"

namespace poppack::convert {

/// The bytes of a Source that were last fetched, so that many short reads cost few long ones.
class Window {
 public:
  /// A fetch takes `smallest` bytes. If it goes on from the last, it takes four times as many as
  /// that did, up to `largest`.
  Window(std::size_t smallest, std::size_t largest) : smallest_(smallest), largest_(largest) {}

  /// From one byte up to `size` bytes at `offset`, which are valid until the next call.
  Bytes at(const Source& source, std::uint64_t offset, std::uint64_t size);
  /// Call this before you pass another Source.
  void clear() noexcept { held_ = {}; }

 private:
  std::size_t smallest_;
  std::size_t largest_;
  Buffer memory_;
  std::uint64_t start_ = 0;
  Bytes held_;
};

}  // namespace poppack::convert
