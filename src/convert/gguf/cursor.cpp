#include "convert/gguf/cursor.hpp"

#include <algorithm>
#include <cstring>

#include "convert/common/identify.hpp"
#include "convert/common/messages.hpp"

namespace poppack::convert {

GgufCursor::GgufCursor(Region bytes) : bytes_(std::move(bytes)) {
  if (text(kGgufMagic.size()) != kGgufMagic) fail(ErrorCode::Corrupt, "it is not a GGUF file");
  std::uint32_t version = u32();
  // Nothing but the version shows the byte order.
  bigEndian_ = (version & 0xFFFF) == 0;
  if (bigEndian_) version = __builtin_bswap32(version);
  if (version != 2 && version != 3) {
    fail(ErrorCode::Unsupported, "it is GGUF version {}, and only 2 and 3 are known", version);
  }
}

void GgufCursor::requireRoom(std::uint64_t count, std::uint64_t size,
                             std::string_view things) const {
  if (count <= (bytes_.size() - position_) / size) return;
  fail(ErrorCode::Truncated, "truncated: it ends at byte {}, too soon for {} {} from byte {}",
       bytes_.size(), count, things, position_);
}

void GgufCursor::pass(std::uint64_t size, const Emit& emit) {
  bytes_.require(position_, size, "the header");
  const std::uint64_t end = position_ + size;
  while (emit && position_ < end) {
    const Bytes piece = window_.at(bytes_, position_, end - position_);
    emit(piece);
    position_ += piece.size();
  }
  position_ = end;
}

std::uint64_t GgufCursor::word(std::size_t size) {
  std::string bytes = text(size);
  if (bigEndian_) std::ranges::reverse(bytes);
  std::uint64_t value = 0;
  std::memcpy(&value, bytes.data(), size);
  return value;
}

std::string GgufCursor::text(std::uint64_t size) {
  std::string all;
  pass(size,
       [&](Bytes piece) { all.append(reinterpret_cast<const char*>(piece.data()), piece.size()); });
  return all;
}

std::string GgufCursor::name() {
  constexpr std::uint64_t kLongestName = 65'535;
  constexpr std::uint64_t kMostNameBytes = 100'000'000;
  const std::uint64_t size = u64();
  if (size > kLongestName) {
    fail(ErrorCode::Corrupt, "the name at byte {} claims {} bytes, and GGUF allows {}", position_,
         size, kLongestName);
  }
  nameBytes_ += size;
  if (nameBytes_ > kMostNameBytes) {
    fail(ErrorCode::LimitExceeded, "its names take more than the limit of {} bytes",
         kMostNameBytes);
  }
  std::string found = text(size);
  if (!isUtf8(found)) fail(ErrorCode::Corrupt, "the name {} is not UTF-8", quote(found));
  return found;
}

}  // namespace poppack::convert
