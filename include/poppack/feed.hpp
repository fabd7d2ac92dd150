#pragma once

#include <cstdint>
#include <istream>
#include <memory>

#include "poppack/tensor_data.hpp"

namespace poppack {

/// Reads a feed: a section that holds a series of items of one type and shape, such as sample
/// inputs for a program. A Feed keeps the file open, and keeps the last chunk that it checked, so
/// reading small items in order is cheap. For one thread at a time; each thread can make its own.
class POPPACK_API Feed {
 public:
  /// Throws Error(Mismatch) if `section` is not a feed.
  explicit Feed(Section section);

  /// The type and shape of each item.
  [[nodiscard]] const TensorInfo& itemInfo() const noexcept POPPACK_BORROWED { return itemInfo_; }
  /// The number of items.
  [[nodiscard]] std::uint64_t size() const noexcept { return section_.size() / itemSize_; }

  /// Reads item number `index` into `out`, without changing which item next() reads. Throws
  /// Error(InvalidArgument) if there is no such item, Error(Mismatch) unless `out` has the size of
  /// one item, or Error(Corrupt) if the item is damaged.
  void readInto(MutableBytes out, std::uint64_t index);
  /// Like readInto(), but returns the item in new memory.
  TensorData item(std::uint64_t index);
  /// Reads the next item into `out`, as readInto() does, starting with item 0. After the last item,
  /// returns false and leaves `out` untouched.
  bool next(MutableBytes out);

 private:
  Section section_;
  TensorInfo itemInfo_;
  std::uint64_t itemSize_;
  std::unique_ptr<std::istream> stream_;
  std::uint64_t next_ = 0;
};

}  // namespace poppack
