#pragma once

#include <cstring>

#include "codec/zstd_frame.hpp"
#include "support/fail.hpp"

// A run of bytes whose length the reader knows, stored as its size and then raw or as one frame.
namespace poppack::detail {

using PlaneSize = std::uint32_t;

/// A smaller saving is not worth decoding for.
inline bool savesEnough(Bytes stored, Bytes decoded) {
  return stored.size() < decoded.size() - decoded.size() / 64;
}

/// Writes `value` at the front of `room`, and cuts that off.
template <typename T>
void putNumber(MutableBytes& room, T value) {
  std::memcpy(takeFront(room, sizeof value).data(), &value, sizeof value);
}

/// Throws Error(Corrupt), saying that the chunk ends inside `what`, unless `stored` has a T.
template <typename T>
T takeNumber(Bytes& stored, const char* what) {
  T value{};
  require(sizeof value <= stored.size(), "ends inside {}", what);
  std::memcpy(&value, takeFront(stored, sizeof value).data(), sizeof value);
  return value;
}

/// `room` must have space for the plane as it is, and a PlaneSize.
inline void putPlane(MutableBytes& room, Bytes plane, ZstdEncoder& zstd, Scratch& scratch) {
  const Bytes coded = zstd.entropyCode(plane, scratch);
  const Bytes stored = savesEnough(coded, plane) ? coded : plane;
  putNumber(room, static_cast<PlaneSize>(stored.size()));
  copyBytes(stored, takeFront(room, stored.size()).data());
}

/// Gives the next plane, which has the size of `room`. It lies there unless it was stored raw.
inline const std::byte* takePlane(Bytes& stored, MutableBytes room, ZstdDecoder& zstd) {
  const auto size = takeNumber<PlaneSize>(stored, "its planes");
  require(size != 0 && size <= room.size(), "has a plane of {} bytes for {} elements", size,
          room.size());
  require(size <= stored.size(), "ends inside its planes");
  const Bytes plane = takeFront(stored, size);
  if (size == room.size()) return plane.data();
  zstd.decompress(plane, room);
  return room.data();
}

}  // namespace poppack::detail
