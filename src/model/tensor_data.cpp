#include "poppack/tensor_data.hpp"

#include <algorithm>
#include <cstring>

#include "io/buffer.hpp"
#include "model/tensor_checks.hpp"
#include "support/fail.hpp"

namespace poppack {
namespace {

using namespace detail;

std::uint64_t totalSize(const TensorInfo& info, std::uint32_t groups) {
  std::uint64_t size = 0;
  if (groups == 0 || __builtin_mul_overflow(info.byteSize(), groups, &size)) {
    fail(ErrorCode::InvalidArgument, "{} cannot have {} replica groups", info.toString(), groups);
  }
  return size;
}

void requireSize(const TensorInfo& info, std::uint32_t groups, std::uint64_t size) {
  if (size == totalSize(info, groups)) return;
  fail(ErrorCode::Mismatch, "got {} bytes, but {}{} takes {}", size, info.toString(),
       groups == 1 ? "" : fmt::format(" in {} replica groups", groups), totalSize(info, groups));
}

}  // namespace

TensorData::TensorData(TensorInfo info, std::uint32_t replicaGroups, Buffer bytes, bool isView)
    : info_(std::move(info)),
      replicaGroups_(replicaGroups),
      bytes_(std::move(bytes)),
      isView_(isView) {
  requireSize(info_, replicaGroups_, bytes_.size());
}

// NOLINTNEXTLINE(performance-noexcept-move-constructor,bugprone-exception-escape)
TensorData& TensorData::operator=(TensorData&& other) {
  if (this == &other) return *this;
  if (isView_ && size() != 0)
    fail(ErrorCode::InvalidState, "a view cannot be assigned to; use reset()");
  info_ = std::move(other.info_);
  replicaGroups_ = other.replicaGroups_;
  bytes_ = std::move(other.bytes_);
  isView_ = other.isView_;
  return *this;
}

TensorData TensorData::copyOf(const TensorInfo& info, Bytes bytes, std::uint32_t replicaGroups) {
  TensorData copy(info, replicaGroups, Buffer(bytes.size()), /*isView=*/false);
  copy.reset(bytes);
  return copy;
}

TensorData TensorData::viewOf(const TensorInfo& info, MutableBytes memory,
                              std::uint32_t replicaGroups) {
  return {info, replicaGroups, Buffer(memory, nullptr), /*isView=*/true};
}

TensorData TensorData::load(const Section& tensor) {
  requireKind(tensor, Kind::Tensor);
  return {tensor.tensorInfo(), tensor.descriptor().replicaGroups, tensor.load(), /*isView=*/false};
}

void TensorData::reset(Bytes bytes) {
  if (bytes.size() != size()) {
    requireSize(info_, replicaGroups_, bytes.size());
    fail(ErrorCode::InvalidState, "the TensorData has been moved from");
  }
  if (!bytes.empty()) std::memmove(data(), bytes.data(), bytes.size());
}

void TensorData::reset(const Section& tensor) {
  requireKind(tensor, Kind::Tensor);
  requireInfo(tensor, info_, "its destination");
  requireRoom(tensor, size());
  tensor.readInto(bytes_);
}

void TensorData::resize(const TensorInfo& info, std::uint32_t replicaGroups) {
  TensorInfo newInfo = info;
  if (const std::uint64_t newSize = totalSize(info, replicaGroups); newSize != size()) {
    if (isView_) {
      fail(ErrorCode::InvalidState, "a view of {} bytes cannot be resized to {}", size(), newSize);
    }
    Buffer resized(newSize);
    const std::size_t kept = std::min<std::uint64_t>(size(), newSize);
    copyBytes({data(), kept}, resized.data());
    std::fill(resized.begin() + kept, resized.end(), std::byte{0});
    bytes_ = std::move(resized);
  }
  info_ = std::move(newInfo);
  replicaGroups_ = replicaGroups;
}

}  // namespace poppack
