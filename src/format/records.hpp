#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <span>

#include "codec/chunk_codec.hpp"
#include "io/buffer.hpp"
#include "poppack/section.hpp"
#include "poppack/version.hpp"

// The fixed-size records of spec/format.md. Each struct is its bytes in the file, and ends with a
// checksum that is seeded with the record's offset in its segment.
namespace poppack::detail {

static_assert(std::endian::native == std::endian::little, "Poppack needs a little-endian platform");

inline constexpr std::uint64_t kRecordSize = 40;
inline constexpr std::uint64_t kFooterSize = 128;
inline constexpr std::uint64_t kSegmentAlignment = 4096;
inline constexpr std::uint8_t kMinAlignmentLog2 = 6;
inline constexpr std::uint8_t kMaxAlignmentLog2 = 21;

/// The versions that brought kDeltaFeature and kCrossFeature.
inline constexpr FormatVersion kDeltaVersion{1, 1};
inline constexpr FormatVersion kCrossVersion{1, 3};
/// The flag of a segment whose file lost sections, and the version that brought it.
inline constexpr std::uint16_t kIncompleteFlag = 1;
inline constexpr FormatVersion kIncompleteVersion{1, 2};

using Tag = std::array<char, 4>;
using Magic = std::array<char, 8>;
using RawRecord = std::array<std::byte, kRecordSize>;

inline constexpr Magic kHeaderMagic{'\x89', 'P', 'O', 'P', '\r', '\n', '\x1a', '\n'};
inline constexpr Magic kFooterMagic{'\x89', 'P', 'O', 'P', 'F', 'O', 'O', 'T'};

/// A Hash as the file has it: the low half first.
struct StoredHash {
  std::uint64_t low = 0;
  std::uint64_t high = 0;

  static StoredHash of(const Hash& hash) { return {hash.low, hash.high}; }
  Hash value() const { return {high, low}; }
  friend bool operator==(const StoredHash&, const StoredHash&) = default;
};

struct Header {
  Magic magic = kHeaderMagic;
  FormatVersion version = kFormatVersion;
  std::uint32_t attributesSize = 0;
  std::uint64_t features = 0;
  std::uint64_t attributesChecksum = 0;
  std::uint64_t checksum = 0;
};

struct SectionRecord {
  static constexpr Tag kTag{'S', 'E', 'C', 'T'};
  Tag tag = kTag;
  std::uint32_t descriptorSize = 0;
  Layout layout = Layout::Contiguous;
  Filter filter = Filter::None;
  std::uint8_t alignmentLog2 = kMinAlignmentLog2;
  std::uint8_t reserved = 0;
  std::uint32_t original = 0;  // Of an alias or a duplicate.
  std::uint64_t size = 0;      // Of a contiguous payload.
  std::uint64_t descriptorChecksum = 0;
  std::uint64_t checksum = 0;
};

struct FrameRecord {
  static constexpr Tag kTag{'F', 'R', 'A', 'M'};
  Tag tag = kTag;
  std::uint32_t storedSize = 0;
  std::uint32_t decodedSize = 0;
  Codec codec = Codec::Raw;
  std::uint8_t reserved = 0;
  std::uint16_t distance = 0;  // With Codec::Parent.
  StoredHash hash{};
  std::uint64_t checksum = 0;
};

struct EndRecord {
  static constexpr Tag kTag{'S', 'E', 'N', 'D'};
  Tag tag = kTag;
  std::uint32_t reserved = 0;
  std::uint64_t size = 0;
  StoredHash digest{};
  std::uint64_t checksum = 0;
};

struct IndexRecord {
  static constexpr Tag kTag{'I', 'N', 'D', 'X'};
  Tag tag = kTag;
  std::uint32_t reserved = 0;
  std::uint64_t indexSize = 0;
  std::array<std::uint64_t, 2> moreReserved{};
  std::uint64_t checksum = 0;
};

enum class HashState : std::uint8_t { None = 0, One = 1, Several = 2 };

struct Footer {
  Magic magic = kFooterMagic;
  FormatVersion version = kFormatVersion;
  HashState hashState = HashState::None;
  std::uint8_t appended = 0;
  std::uint16_t flags = 0;
  std::uint64_t features = 0;
  std::uint64_t segmentSize = 0;
  std::uint64_t indexOffset = 0;
  std::uint64_t indexSize = 0;
  StoredHash indexHash{};
  StoredHash contentHash{};
  StoredHash programHash{};
  std::uint64_t kinds = 0;
  std::uint64_t previousFooter = 0;
  std::uint64_t sectionCount = 0;
  std::uint64_t checksum = 0;

  bool isIncomplete() const noexcept {
    return version.minor >= kIncompleteVersion.minor && (flags & kIncompleteFlag) != 0;
  }
};

template <typename T>
Bytes bytesOf(const T& plain) {
  static_assert(std::has_unique_object_representations_v<T>, "padding bytes are not determined");
  return std::span(&plain, 1);
}

/// What the last 8 bytes of `record` must hold at `offset` in its segment.
std::uint64_t recordChecksum(Bytes record, std::uint64_t offset) noexcept;

template <typename Record>
Record sealed(Record record, std::uint64_t offset) {
  static_assert(sizeof record == kRecordSize || sizeof record == kFooterSize);
  record.checksum = recordChecksum(bytesOf(record), offset);
  return record;
}

template <typename Record>
bool hasTag(const RawRecord& raw) {
  return std::bit_cast<Record>(raw).tag == Record::kTag;
}

/// Checks the first bytes of a segment: all there are, or at least a header's worth.
Header checkHeader(Bytes start);
/// Checks what a footer says of itself.
void checkFooter(const Footer& footer);
/// Whether these bytes were written as a footer, even if they have been damaged since.
bool looksLikeFooter(Footer footer) noexcept;
/// Checks that a segment's two ends agree.
void checkHeaderAgainstFooter(const Header& header, const Footer& footer);
/// Checks an appended segment against the footer before it, if there is one.
void checkAppendedTo(const Footer& footer, const Footer* previous);

// The rules that records and their copies in the index share.
void checkStorage(Layout layout, std::uint8_t alignmentLog2);
void checkChunkSizes(Codec codec, std::uint64_t storedSize, std::uint64_t decodedSize);

constexpr bool ownsPayload(Layout layout) {
  return layout == Layout::Contiguous || layout == Layout::Framed;
}

constexpr std::uint64_t chunkCount(std::uint64_t size) {
  return size / kChunkSize + (size % kChunkSize != 0 ? 1 : 0);
}

constexpr std::uint64_t decodedChunkSize(std::uint64_t payloadSize, std::uint64_t chunk) {
  return std::min(kChunkSize, payloadSize - chunk * kChunkSize);
}

/// Where a contiguous payload starts, given where its descriptor ends.
constexpr std::uint64_t payloadOffset(std::uint64_t descriptorEnd, std::uint64_t size,
                                      std::uint8_t alignmentLog2) {
  if (size == 0) return descriptorEnd;
  const std::uint64_t least = size >= kChunkSize ? kSegmentAlignment : 1;
  return alignUp(descriptorEnd, std::max(least, std::uint64_t{1} << alignmentLog2));
}

/// Where the index starts, given where the index record ends.
constexpr std::uint64_t indexOffset(std::uint64_t recordEnd, std::uint64_t indexSize) {
  return alignUp(recordEnd + indexSize + kFooterSize, kSegmentAlignment) - kFooterSize - indexSize;
}

/// The bit of Footer::kinds. The last one stands for all higher kinds.
constexpr std::uint64_t kindBit(Kind kind) {
  return std::uint64_t{1} << std::min(static_cast<int>(kind), 63);
}

/// Computes a section's digest from the hashes of its decoded chunks.
class Digester {
 public:
  void add(const Hash& decodedChunkHash, std::uint64_t decodedSize);
  std::uint64_t size() const noexcept { return size_; }
  /// The section's end record, unsealed. Starts afresh.
  EndRecord finish();

 private:
  std::vector<std::uint64_t> words_;
  std::uint64_t size_ = 0;
};

}  // namespace poppack::detail
