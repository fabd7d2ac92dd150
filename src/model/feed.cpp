#include "poppack/feed.hpp"

#include "container/read/segment.hpp"
#include "model/tensor_checks.hpp"
#include "support/fail.hpp"

namespace poppack {

using namespace detail;

Feed::Feed(Section section) : section_(std::move(section)), stream_(section_.stream()) {
  requireKind(section_, Kind::Feed);
  itemInfo_ = section_.tensorInfo();
  itemSize_ = itemInfo_.byteSize();
}

void Feed::readInto(MutableBytes out, std::uint64_t index) {
  if (index >= size()) {
    failAt(section_, ErrorCode::InvalidArgument,
           fmt::format("there is no item {} among {}", index, size()));
  }
  if (out.size() != itemSize_) {
    failAt(section_, ErrorCode::Mismatch,
           fmt::format("an item has {} bytes, but its destination has {}", itemSize_, out.size()));
  }
  stream_->clear();  // One damaged item does not spoil the others.
  stream_->seekg(static_cast<std::streamoff>(index * itemSize_));
  stream_->read(reinterpret_cast<char*>(out.data()), static_cast<std::streamsize>(out.size()));
}

TensorData Feed::item(std::uint64_t index) {
  TensorData data = TensorData::copyOf({.shape = {0}}, {});
  // An empty feed may claim items of any size, so nothing is allocated for one that is not there.
  if (index < size()) data.resize(itemInfo_);
  readInto(data, index);
  return data;
}

bool Feed::next(MutableBytes out) {
  if (next_ == size()) return false;
  readInto(out, next_);
  ++next_;
  return true;
}

}  // namespace poppack
