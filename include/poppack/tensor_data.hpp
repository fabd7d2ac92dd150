#pragma once

#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "poppack/section.hpp"

namespace poppack {

/// A tensor's value in memory: one array of `info` for each replica group. It is a range of bytes,
/// so it can be given to a Writer as it is. Not for several threads while one changes it.
///
/// Bytes whose size does not suit are refused with Error(Mismatch), and nothing is changed.
class POPPACK_API TensorData {
 public:
  static TensorData copyOf(const TensorInfo& info, Bytes bytes, std::uint32_t replicaGroups = 1);
  /// Uses the caller's memory, which must outlive it. A view never changes its address or its size,
  /// so a device stream may point at it.
  static TensorData viewOf(const TensorInfo& info, MutableBytes memory,
                           std::uint32_t replicaGroups = 1);
  /// Takes over the vector's memory, without a copy.
  template <typename T>
  static TensorData adopt(const TensorInfo& info, std::vector<T>&& values,
                          std::uint32_t replicaGroups = 1) {
    TensorData data = viewOf(info, values, replicaGroups);
    const MutableBytes memory(values);
    data.bytes_ = Buffer(memory, std::make_shared<std::vector<T>>(std::move(values)));
    data.isView_ = false;
    return data;
  }
  /// Loads a tensor section.
  static TensorData load(const Section& tensor);

  TensorData(TensorData&&) noexcept = default;
  /// Throws Error(InvalidState) if this is a view, which would have to move: use reset().
  // NOLINTNEXTLINE(performance-noexcept-move-constructor,bugprone-exception-escape)
  TensorData& operator=(TensorData&& other);

  const TensorInfo& info() const noexcept { return info_; }
  std::uint32_t replicaGroups() const noexcept { return replicaGroups_; }
  bool isView() const noexcept { return isView_; }

  std::byte* data() noexcept { return bytes_.data(); }
  const std::byte* data() const noexcept { return bytes_.data(); }
  /// In bytes, of all groups together.
  std::size_t size() const noexcept { return bytes_.size(); }
  std::byte* begin() noexcept { return bytes_.begin(); }
  std::byte* end() noexcept { return bytes_.end(); }
  const std::byte* begin() const noexcept { return bytes_.begin(); }
  const std::byte* end() const noexcept { return bytes_.end(); }

  /// Overwrites the contents where they are.
  void reset(Bytes bytes);
  /// The same from a tensor section, whose type, shape and groups must be this one's. If the
  /// section turns out to be damaged, the contents are unspecified.
  void reset(const Section& tensor);
  /// Takes a new type, shape and number of groups. Leading bytes are kept, and new ones are zero.
  /// A view whose size would change throws Error(InvalidState).
  void resize(const TensorInfo& info, std::uint32_t replicaGroups = 1);

 private:
  TensorData(TensorInfo info, std::uint32_t replicaGroups, Buffer bytes, bool isView);

  TensorInfo info_;
  std::uint32_t replicaGroups_;
  Buffer bytes_;
  bool isView_;
};

}  // namespace poppack
