#include "format/segment_encoder.hpp"

#include "support/access.hpp"
#include "support/hashing.hpp"

namespace poppack::detail {

void LayoutForecast::beginSection(const SectionRecord& record, const SectionInfo& info) {
  const std::uint64_t end = position_ - start_ + kRecordSize + Access::descriptor(info).size();
  position_ = start_ + payloadOffset(end, record.size, record.alignmentLog2);
  open_ = record.layout;
}

std::uint64_t LayoutForecast::addChunk(std::size_t size) {
  if (open_ == Layout::Framed) position_ += kRecordSize;
  return std::exchange(position_, position_ + size);
}

SegmentEncoder::SegmentEncoder(BufferedSink& out, Bytes attributes, const Limits& limits,
                               SegmentMarks marks)
    : out_(out),
      start_(out.position()),
      limits_(limits),
      isIncomplete_(marks.isIncomplete),
      header_{.version = marks.isIncomplete        ? kIncompleteVersion
                         : marks.isCrossCompressed ? kCrossVersion
                         : marks.isDelta           ? kDeltaVersion
                                                   : kFormatVersion,
              .attributesSize = static_cast<std::uint32_t>(attributes.size()),
              .features = (marks.isDelta ? kDeltaFeature : 0) |
                          (marks.isCrossCompressed ? kCrossFeature : 0),
              .attributesChecksum = hash64(attributes)},
      index_(std::make_shared<IndexBuilder>(attributes, limits)) {
  put(header_);
  out_.write(attributes);
}

void SegmentEncoder::beginSection(SectionRecord record, const SectionInfo& info) {
  const View& descriptor = Access::descriptor(info);
  record.descriptorSize = static_cast<std::uint32_t>(descriptor.size());
  record.descriptorChecksum = hash64(descriptor);
  index_->beginSection(record, offset(), info);
  put(record);
  out_.write(descriptor);
  out_.writeZeros(payloadOffset(offset(), record.size, record.alignmentLog2) - offset());
}

void SegmentEncoder::addChunk(const HashedChunk& chunk) {
  const auto& [codec, stored, distance] = chunk.encoded;
  const auto storedSize = static_cast<std::uint32_t>(stored.size());
  const auto hash = StoredHash::of(chunk.storedHash);
  if (index_->entries().back().layout == Layout::Framed) {
    put(FrameRecord{.storedSize = storedSize,
                    .decodedSize = chunk.decodedSize,
                    .codec = codec,
                    .distance = distance,
                    .hash = hash});
  }
  index_->addChunk({hash, offset(), storedSize, codec, 0, distance}, chunk.decodedSize);
  digester_.add(chunk.decodedHash, chunk.decodedSize);
  if (chunk.signedHash) signedHashes_.push_back(*chunk.signedHash);
  out_.write(stored);
}

void SegmentEncoder::addSmallChunk(Bytes chunk) {
  const std::uint64_t start = offset();
  const Hash hash = hash128(out_.writeCopy(chunk));
  index_->addChunk(
      {StoredHash::of(hash), start, static_cast<std::uint32_t>(chunk.size()), Codec::Raw},
      chunk.size());
  digester_.add(hash, chunk.size());
}

void SegmentEncoder::endSection() {
  EndRecord end = digester_.finish();
  if (const Entry& entry = index_->entries().back(); !ownsPayload(entry.layout)) {
    end.size = index_->entries()[entry.original].size;
    end.digest = index_->entries()[entry.original].digest;
  }
  index_->endSection(end);
  put(end);
}

LayoutForecast SegmentEncoder::forecast() const {
  const std::span<const Entry> entries = index_->entries();
  return {start_, out_.position(), entries.empty() ? Layout::Contiguous : entries.back().layout};
}

Index SegmentEncoder::finalIndex(const SegmentRules& rules) {
  return {index_->finish(rules.programHashes(index_->entries())), View({}, index_), limits_};
}

std::uint64_t SegmentEncoder::finish(const SegmentRules& rules,
                                     std::optional<std::uint64_t> appendedTo) {
  const IndexTables tables = index_->finish(rules.programHashes(index_->entries()));
  const EncodedIndex index = encodeIndex(tables);
  Footer footer{.version = header_.version,
                .appended = static_cast<std::uint8_t>(appendedTo.has_value()),
                .flags = isIncomplete_ ? kIncompleteFlag : std::uint16_t{},
                .features = header_.features,
                .indexOffset = indexOffset(offset() + kRecordSize, index.size),
                .indexSize = index.size,
                .indexHash = StoredHash::of(hash128OfAll(index.parts)),
                .contentHash = StoredHash::of(index_->contentHash()),
                .previousFooter = appendedTo.value_or(0),
                .sectionCount = tables.entries.size()};
  footer.segmentSize = footer.indexOffset + footer.indexSize + kFooterSize;
  footer.kinds = kindsOf(tables.entries);
  summarise(tables.programs, footer);
  checkIndexLimits(footer, limits_);

  put(IndexRecord{.indexSize = index.size});
  out_.writeZeros(footer.indexOffset - offset());
  for (const Bytes part : index.parts) out_.write(part);
  footer = sealed(footer, offset());
  out_.write(bytesOf(footer));
  return footer.checksum;
}

}  // namespace poppack::detail
