#pragma once

#include <cstdint>
#include <istream>
#include <memory>

#include "poppack/tensor_data.hpp"

namespace poppack {

/// Reads the items of a feed section. It keeps the last chunk that it checked, so small items in
/// order are cheap. For one thread at a time; each thread can make its own.
class POPPACK_API Feed {
 public:
  /// Throws Error(Mismatch) if `section` is not a feed.
  explicit Feed(Section section);

  const TensorInfo& itemInfo() const noexcept { return itemInfo_; }
  /// The number of items.
  std::uint64_t size() const noexcept { return section_.size() / itemSize_; }

  /// Fills `out`, which has the size of one item. Does not disturb next().
  void readInto(MutableBytes out, std::uint64_t index);
  TensorData item(std::uint64_t index);
  /// Reads the items in order. False, with `out` untouched, after the last.
  bool next(MutableBytes out);

 private:
  Section section_;
  TensorInfo itemInfo_;
  std::uint64_t itemSize_;
  std::unique_ptr<std::istream> stream_;
  std::uint64_t next_ = 0;
};

}  // namespace poppack
