#include "format/record_walker.hpp"

#include <algorithm>

#include "format/canonical.hpp"
#include "format/descriptor_codec.hpp"
#include "format/identify.hpp"
#include "support/fail.hpp"
#include "support/hashing.hpp"

namespace poppack::detail {

void failTruncated(std::uint64_t size, std::string_view where) {
  fail(ErrorCode::Truncated,
       "truncated: the file ends at byte {}, {}; try `poppack recover`, or after a killed append "
       "`poppack repack --allow-torn-tail`",
       size, where);
}

bool RecordWalker::beginSegment() {
  segmentStart_ = in_.position();
  std::array<std::byte, kIdentifyingBytes> start{};
  std::size_t got = in_.read({start.data(), kRecordSize});
  if (got == 0 && segmentStart_ != 0) return false;
  const std::size_t compared = std::min(got, kHeaderMagic.size());
  if (!equalBytes({start.data(), compared}, {kHeaderMagic.data(), compared})) {
    require(segmentStart_ == 0, "the bytes from offset {} on are not a segment", segmentStart_);
    got += in_.read(MutableBytes(start).subspan(got));
  }
  header_ = checkHeader({start.data(), got});

  checkLimit(header_.attributesSize, limits_.maxDescriptorSize, "the size of the attributes",
             "maxDescriptorSize");
  attributes_ = readGrowing(header_.attributesSize, "a segment's attributes");
  require(hash64(attributes_) == header_.attributesChecksum,
          "the segment's attributes fail their checksum");
  decodeAttributes(attributes_, limits_);  // Throws if they are malformed.
  return true;
}

std::optional<WalkedSection> RecordWalker::beginSection() {
  const std::uint64_t start = offset();
  const RawRecord raw = readRecord("a segment");
  if (hasTag<IndexRecord>(raw)) {
    indexSize_ = std::bit_cast<IndexRecord>(raw).indexSize;
    checkLimit(indexSize_, std::min<std::uint64_t>(limits_.maxIndexSize, INT32_MAX),
               "the index's size", "maxIndexSize");
    segmentEnd_ = segmentStart_ + indexOffset(offset(), indexSize_) + indexSize_ + kFooterSize;
    return std::nullopt;
  }
  require(hasTag<SectionRecord>(raw), "no section starts at offset {}", segmentStart_ + start);
  section_ = std::bit_cast<SectionRecord>(raw);
  decodedSoFar_ = 0;
  checkStorage(section_.layout, section_.alignmentLog2);
  if (section_.layout != Layout::Contiguous) section_.size = 0;
  checkLimit(section_.size, limits_.maxDecodedSize, "a section's size", "maxDecodedSize");
  checkLimit(section_.descriptorSize, limits_.maxDescriptorSize, "a descriptor's size",
             "maxDescriptorSize");

  const View descriptor = readGrowing(section_.descriptorSize, "a section");
  const auto where = [&] { return fmt::format("the section at offset {}", segmentStart_ + start); };
  SectionInfo info = withContext(where, [&] {
    require(hash64(descriptor) == section_.descriptorChecksum, "its descriptor fails its checksum");
    return checkDescriptor(descriptor, limits_);
  });
  readPaddingUpTo(payloadOffset(offset(), section_.size, section_.alignmentLog2), "a section");
  return WalkedSection{section_, start, std::move(info)};
}

std::optional<WalkedChunk> RecordWalker::nextChunk() {
  if (decodedSoFar_ < section_.size) {
    const auto size =
        static_cast<std::uint32_t>(std::min(kChunkSize, section_.size - decodedSoFar_));
    decodedSoFar_ += size;
    return WalkedChunk{{.offset = offset(), .storedSize = size}, size};
  }
  const std::uint64_t start = in_.position();
  const RawRecord raw = readRecord("a section");
  if (section_.layout == Layout::Framed && hasTag<FrameRecord>(raw)) {
    const auto frame = std::bit_cast<FrameRecord>(raw);
    require(decodedSoFar_ % kChunkSize == 0, "a short chunk is not the last");
    checkChunkSizes(frame.codec, frame.storedSize, frame.decodedSize);
    decodedSoFar_ += frame.decodedSize;
    checkLimit(decodedSoFar_, limits_.maxDecodedSize, "its size", "maxDecodedSize");
    Chunk chunk{frame.hash, offset(), frame.storedSize, frame.codec};
    const bool hasParent = frame.codec == Codec::Parent && (header_.features & kCrossFeature) != 0;
    if (hasParent) chunk.distance = frame.distance;
    return WalkedChunk{chunk, frame.decodedSize};
  }
  require(hasTag<EndRecord>(raw), "it does not end at offset {}", start);
  end_ = std::bit_cast<EndRecord>(raw);
  require(!ownsPayload(section_.layout) || end_.size == decodedSoFar_,
          "its end record gives another size");
  return std::nullopt;
}

WalkedTail RecordWalker::readTail() {
  readPaddingUpTo(segmentEnd_ - segmentStart_ - kFooterSize - indexSize_, "the index");
  WalkedTail tail{readGrowing(indexSize_, "the index"), {}};
  read(std::span(&tail.footer, 1), "the footer");
  checkFooter(tail.footer);
  checkHeaderAgainstFooter(header_, tail.footer);
  require(tail.footer.segmentSize == offset() && tail.footer.indexSize == indexSize_,
          "the footer belongs to another segment");
  return tail;
}

void RecordWalker::read(MutableBytes out, std::string_view inside) {
  if (in_.read(out) != out.size()) failTruncated(in_.position(), fmt::format("inside {}", inside));
}

// A pipe has no size to check a claim against, so memory is taken only as bytes arrive.
View RecordWalker::readGrowing(std::uint64_t size, std::string_view inside) {
  const auto bytes = std::make_shared<std::vector<std::byte>>();
  while (bytes->size() < size) {
    const std::size_t had = bytes->size();
    bytes->resize(std::min<std::uint64_t>(size, had + kMiB));
    read(MutableBytes(*bytes).subspan(had), inside);
  }
  return {*bytes, bytes};
}

RawRecord RecordWalker::readRecord(std::string_view inside) {
  const std::uint64_t start = offset();
  RawRecord raw;
  read(raw, inside);
  require(std::bit_cast<EndRecord>(raw).checksum == recordChecksum(raw, start),
          "the record at offset {} fails its checksum", segmentStart_ + start);
  return raw;
}

void RecordWalker::readPaddingUpTo(std::uint64_t end, std::string_view inside) {
  const std::uint64_t start = in_.position();
  const View padding = readGrowing(end - offset(), inside);
  const auto* stray = std::ranges::find_if(padding, [](std::byte b) { return b != std::byte{}; });
  require(stray == padding.end(), "the padding at offset {} is not zero",
          start + static_cast<std::uint64_t>(stray - padding.begin()));
}

}  // namespace poppack::detail
