#pragma once

#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "poppack/section.hpp"

namespace poppack {

/// A tensor's value in memory, with its type and shape. It holds one array of `info` for each
/// replica group (see Descriptor::replicaGroups). It either owns its memory or is a view of yours.
/// It is a range of bytes, so you can pass it to a Writer as a payload. Threads may share it only
/// while no thread changes it.
///
/// A call that is given the wrong number of bytes throws Error(Mismatch), and changes nothing.
class POPPACK_API TensorData {
 public:
  static TensorData copyOf(const TensorInfo& info, Bytes bytes, std::uint32_t replicaGroups = 1);
  /// Makes a view of `memory`, which must outlive the TensorData. A view never changes its address
  /// or its size, so you can give its address to a device for transfers.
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
  /// Loads a tensor section into new memory. Throws Error(Mismatch) for other kinds of section.
  static TensorData load(const Section& tensor);

  TensorData(TensorData&&) noexcept = default;
  /// Throws Error(InvalidState) if this object is a view that is not empty, since its address must
  /// not change. To overwrite a view, use reset().
  // NOLINTNEXTLINE(performance-noexcept-move-constructor,bugprone-exception-escape)
  TensorData& operator=(TensorData&& other);

  [[nodiscard]] const TensorInfo& info() const noexcept POPPACK_BORROWED { return info_; }
  [[nodiscard]] std::uint32_t replicaGroups() const noexcept { return replicaGroups_; }
  [[nodiscard]] bool isView() const noexcept { return isView_; }

  std::byte* data() noexcept { return bytes_.data(); }
  [[nodiscard]] const std::byte* data() const noexcept { return bytes_.data(); }
  /// The size in bytes of all the replica groups together.
  [[nodiscard]] std::size_t size() const noexcept { return bytes_.size(); }
  std::byte* begin() noexcept { return bytes_.begin(); }
  std::byte* end() noexcept { return bytes_.end(); }
  [[nodiscard]] const std::byte* begin() const noexcept { return bytes_.begin(); }
  [[nodiscard]] const std::byte* end() const noexcept { return bytes_.end(); }

  /// Copies `bytes` over the contents, which stay at the same address.
  void reset(Bytes bytes);
  /// Loads a tensor section over the contents. Throws Error(Mismatch) unless the section has this
  /// object's type, shape and number of groups. If the section turns out to be damaged, the
  /// contents are unspecified.
  void reset(const Section& tensor);
  /// Changes the type, shape and number of groups. The leading bytes are kept, and added bytes are
  /// zero. Throws Error(InvalidState) if this object is a view and its size would change.
  void resize(const TensorInfo& info, std::uint32_t replicaGroups = 1);

 private:
  TensorData(TensorInfo info, std::uint32_t replicaGroups, Buffer bytes, bool isView);

  TensorInfo info_;
  std::uint32_t replicaGroups_;
  Buffer bytes_;
  bool isView_;
};

}  // namespace poppack
