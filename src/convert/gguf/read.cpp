#include <algorithm>
#include <bit>

#include "convert/gguf/gguf.hpp"
#include "convert/gguf/types.hpp"
#include "convert/gguf/values.hpp"
#include "poppack/limits.hpp"

namespace poppack::convert {
namespace {

void checkGgufCount(const GgufCursor& cursor, std::uint64_t count, std::uint64_t leastSize,
                    std::uint64_t limit, std::string_view things) {
  cursor.requireRoom(count, leastSize, things);
  if (count <= limit) return;
  fail(ErrorCode::LimitExceeded, "it has {} {}, over the limit of {}", count, things, limit);
}

StoredTensor readGgufTensor(GgufCursor& cursor, const std::string& name) {
  const std::uint32_t rank = cursor.u32();
  checkRank(rank);
  Shape shape(rank);
  for (std::size_t axis = rank; axis-- > 0;) shape[axis] = cursor.u64();
  StoredTensor tensor{name, {ggufElementType(cursor.u32()), shape}, cursor.u64()};
  checkedSize(tensor.info);
  if (!hasWholeBlocks(tensor.info)) {
    fail(ErrorCode::Corrupt, "the rows of {} are not whole blocks of {}", tensor.info.toString(),
         tensor.info.type.blockElements());
  }
  if (cursor.isBigEndian()) tensor.bigEndianWords = ggufBigEndianWords(tensor.info);
  return tensor;
}

// Only the room that the tensors were given tells the two sizes of Q8_1 apart.
void settleQ81(std::vector<StoredTensor>& tensors, std::uint64_t dataSize,
               std::uint64_t alignment) {
  const ElementType wide = wideQ81();
  Shape starts{dataSize};
  for (const StoredTensor& tensor : tensors) starts.push_back(tensor.offset);
  std::ranges::sort(starts);
  for (const StoredTensor& tensor : tensors) {
    if (tensor.info.type.name() != wide.name()) continue;
    const auto next = std::ranges::upper_bound(starts, tensor.offset);
    if (next == starts.end()) continue;
    const std::uint64_t room = *next - tensor.offset;
    const std::uint64_t narrow = tensor.info.byteSize();
    const bool fitsNarrow = room == narrow || room == narrow + paddingAfter(narrow, alignment);
    if (fitsNarrow && room < checkedSize({wide, tensor.info.shape})) return;
  }
  for (StoredTensor& tensor : tensors) {
    if (tensor.info.type.name() == wide.name()) tensor.info.type = wide;
  }
}

}  // namespace

GgufMetadata readGgufMetadata(GgufCursor& cursor) {
  constexpr std::uint64_t kMostKeys = 1 << 16;
  constexpr std::uint64_t kSmallestPair = 13;
  // Of values with their types: what is always shown, the most for one, and the most for all.
  constexpr std::uint64_t kScalarSize = 12;
  constexpr std::uint64_t kLargestShown = 4096;
  constexpr std::uint64_t kMostShown = 1 << 20;

  GgufMetadata metadata{.tensorCount = cursor.u64()};
  const std::uint64_t count = cursor.u64();
  checkGgufCount(cursor, count, kSmallestPair, kMostKeys, "metadata keys");
  std::uint64_t shown = 0;
  for (std::uint64_t i = 0; i < count; ++i) {
    const std::string key = cursor.name();
    const std::uint64_t start = cursor.position();
    withContext("key " + quote(key), [&] { passGgufValue(cursor, {}); });
    const std::uint64_t size = cursor.position() - start;
    Attribute value;
    if (size <= kScalarSize || (size <= kLargestShown && shown + size <= kMostShown)) {
      cursor.seek(start);
      value = decodeGgufValue(cursor);
      shown += size;
    }
    if (!metadata.values.emplace(key, std::move(value)).second) {
      fail(ErrorCode::Corrupt, "it has the key {} twice", quote(key));
    }
    metadata.pairs.push_back({key, start});
  }
  return metadata;
}

std::optional<std::uint64_t> ggufCount(const Attributes& values, const char* key) {
  const auto found = values.find(key);
  if (found == values.end()) return std::nullopt;
  const Attribute::Value& value = found->second.value();
  if (const auto* count = std::get_if<std::uint64_t>(&value)) return *count;
  if (const auto* count = std::get_if<std::int64_t>(&value); count != nullptr && *count >= 0) {
    return *count;
  }
  fail(ErrorCode::Corrupt, "{} is not a whole number", key);
}

std::uint64_t ggufAlignment(const Attributes& values) {
  const std::uint64_t alignment = ggufCount(values, "general.alignment").value_or(32);
  if (std::has_single_bit(alignment) && alignment <= UINT32_MAX) return alignment;
  fail(ErrorCode::Corrupt, "general.alignment is {}, not a 32-bit power of two", alignment);
}

Contents readGguf(const Region& bytes, std::uint64_t fileSize) {
  constexpr std::uint64_t kSmallestTensorEntry = 24;
  GgufCursor cursor(bytes);
  GgufMetadata metadata = readGgufMetadata(cursor);
  const std::uint64_t alignment = ggufAlignment(metadata.values);
  checkGgufCount(cursor, metadata.tensorCount, kSmallestTensorEntry, Limits().maxSections,
                 "tensors");

  Contents contents;
  contents.attributes[kGgufAttribute] = std::move(metadata.values);
  for (std::uint64_t i = 0; i < metadata.tensorCount; ++i) {
    const std::string name = cursor.name();
    contents.tensors.push_back(
        withContext(tensorCalled(name), [&] { return readGgufTensor(cursor, name); }));
  }
  const std::uint64_t dataStart = cursor.position() + paddingAfter(cursor.position(), alignment);
  settleQ81(contents.tensors, fileSize - std::min(dataStart, fileSize), alignment);
  placeTensors(contents, dataStart, fileSize);
  contents.end = std::min(fileSize, contents.end + paddingAfter(contents.end, alignment));
  return contents;
}

}  // namespace poppack::convert
