#include "convert/common/contents.hpp"

#include <algorithm>
#include <set>

#include "convert/common/messages.hpp"

namespace poppack::convert {

void checkRank(std::size_t rank) {
  constexpr std::size_t kHighestRank = 64;
  if (rank <= kHighestRank) return;
  fail(ErrorCode::LimitExceeded, "it has {} dimensions, over the limit of {}", rank, kHighestRank);
}

std::uint64_t checkedSize(const TensorInfo& info) {
  checkRank(info.shape.size());
  try {
    return info.byteSize();
  } catch (const Error& overflow) {
    throw Error(ErrorCode::Corrupt, overflow.what());
  }
}

void placeTensors(Contents& contents, std::uint64_t dataStart, std::uint64_t fileSize) {
  std::ranges::stable_sort(contents.tensors, {}, &StoredTensor::offset);
  const std::uint64_t room = fileSize - std::min(dataStart, fileSize);
  contents.end = fileSize - room;
  std::set<std::string_view> names;
  std::string_view previous;
  for (StoredTensor& tensor : contents.tensors) {
    if (!names.insert(tensor.name).second) {
      fail(ErrorCode::Corrupt, "{} is listed twice", tensorCalled(tensor.name));
    }
    const std::uint64_t size = tensor.info.byteSize();
    if (size == 0) {
      tensor.offset = contents.end;
      continue;
    }
    if (tensor.offset > room || size > room - tensor.offset) {
      fail(ErrorCode::Truncated,
           "truncated: it ends at byte {}, but {} needs {} bytes from byte {} of the data, which "
           "starts at byte {}",
           fileSize, tensorCalled(tensor.name), size, tensor.offset, dataStart);
    }
    tensor.offset += dataStart;
    if (tensor.offset < contents.end) {
      fail(ErrorCode::Corrupt, "{} overlaps {}", tensorCalled(tensor.name), tensorCalled(previous));
    }
    contents.end = tensor.offset + size;
    previous = tensor.name;
  }
}

}  // namespace poppack::convert
