#include "codec/delta_chunk.hpp"

#include "codec/stored_plane.hpp"

namespace poppack::detail {
namespace {

constexpr const char* kDeltaHead = "the description of its base";

Hash takeHash(Bytes& stored) {
  const auto low = takeNumber<std::uint64_t>(stored, kDeltaHead);
  return {takeNumber<std::uint64_t>(stored, kDeltaHead), low};
}

}  // namespace

std::size_t sizeOf(const Window& window) noexcept {
  std::size_t size = 0;
  for (const WindowRange& range : window) size += range.size;
  return size;
}

DeltaChunk DeltaChunk::parse(Bytes stored) {
  DeltaChunk chunk{takeHash(stored), takeHash(stored), {}, {}};
  const auto count = takeNumber<std::uint32_t>(stored, kDeltaHead);
  require(count != 0 && count <= kMostWindowRanges, "has a window of {} ranges", count);
  for (std::uint64_t end = 0; chunk.window.size() < count; end = chunk.window.back().end()) {
    const WindowRange range{takeNumber<std::uint64_t>(stored, kDeltaHead),
                            takeNumber<std::uint32_t>(stored, kDeltaHead)};
    require(range.size != 0 && range.offset >= end && range.offset < kImpossibleSize,
            "has a window whose ranges are empty, out of order or past the end of its base");
    chunk.window.push_back(range);
  }
  require(sizeOf(chunk.window) <= kLargestWindow, "has a window of over 8 MiB");
  chunk.body = stored;
  return chunk;
}

std::size_t DeltaChunk::storedSize() const noexcept {
  constexpr std::size_t kRangeSize = sizeof(std::uint64_t) + sizeof(std::uint32_t);
  return 2 * sizeof(Hash) + sizeof(std::uint32_t) + window.size() * kRangeSize + body.size();
}

void DeltaChunk::store(MutableBytes out) const {
  for (const std::uint64_t half : {base.low, base.high, decoded.low, decoded.high}) {
    putNumber(out, half);
  }
  putNumber(out, static_cast<std::uint32_t>(window.size()));
  for (const WindowRange& range : window) {
    putNumber(out, range.offset);
    putNumber(out, range.size);
  }
  copyBytes(body, out.data());
}

}  // namespace poppack::detail
