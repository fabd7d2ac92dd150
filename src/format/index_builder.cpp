#include "format/index_builder.hpp"

#include <algorithm>

#include "support/access.hpp"
#include "support/fail.hpp"
#include "support/hashing.hpp"

namespace poppack::detail {

IndexBuilder::IndexBuilder(Bytes attributes, const Limits& limits)
    : limits_(limits),
      attributes_(attributes.begin(), attributes.end()),
      contentHash_(hash128(attributes)) {}

void IndexBuilder::beginSection(const SectionRecord& record, std::uint64_t offset,
                                const SectionInfo& info) {
  const bool owner = ownsPayload(record.layout);
  const auto number = static_cast<std::uint32_t>(entries_.size());
  const std::uint32_t firstChunk =
      owner ? static_cast<std::uint32_t>(chunks_.size())
            : checkOriginal(record.layout, record.original, entries_).firstChunk;
  const View& descriptor = Access::descriptor(info);
  reserveMore(entries_, 1);
  reserveMore(keys_, 1);
  reserveMore(descriptors_, alignUp(descriptor.size(), 8));
  entries_.push_back({.offset = offset,
                      .descriptorOffset = static_cast<std::uint32_t>(descriptors_.size()),
                      .descriptorSize = record.descriptorSize,
                      .firstChunk = firstChunk,
                      .original = owner ? 0 : record.original,
                      .kind = info.kind(),
                      .layout = record.layout,
                      .filter = record.filter,
                      .alignmentLog2 = record.alignmentLog2});
  keys_.push_back({keyOf(info.name()), keyOf(info.program()), number});
  descriptors_.insert(descriptors_.end(), descriptor.begin(), descriptor.end());
  descriptors_.resize(alignUp(descriptors_.size(), 8));
  checkSize();
}

void IndexBuilder::addChunk(const Chunk& chunk, std::uint64_t decodedSize) {
  reserveMore(chunks_, 1);
  chunks_.push_back(chunk);
  entries_.back().size += decodedSize;
  checkSize();
}

void IndexBuilder::endSection(const EndRecord& end) {
  Entry& entry = entries_.back();
  if (!ownsPayload(entry.layout)) {
    const Entry& original = entries_[entry.original];
    require(end.size == original.size && end.digest == original.digest,
            "its payload is not that of its original");
  }
  entry.size = end.size;
  entry.digest = end.digest;
  const std::array link{StoredHash::of(contentHash_), StoredHash::of(hash128(descriptorOf(entry))),
                        end.digest};
  contentHash_ = hash128(link);
}

SectionInfo IndexBuilder::describe(std::uint32_t section) const {
  return Access::make<SectionInfo>(alignedCopyOf(descriptorOf(entries_[section])));
}

IndexTables IndexBuilder::finish(ProgramHashes programs) {
  sortKeys(keys_);
  return {entries_, chunks_, keys_, descriptors_, attributes_, std::move(programs)};
}

Bytes IndexBuilder::descriptorOf(const Entry& entry) const {
  return {descriptors_.data() + entry.descriptorOffset, entry.descriptorSize};
}

// As it grows, so that neither a writer nor a pipe can use up memory before the end shows it.
void IndexBuilder::checkSize() const {
  const std::uint64_t size = entries_.size() * (sizeof(Entry) + sizeof(Key)) +
                             chunks_.size() * sizeof(Chunk) + descriptors_.size();
  checkLimit(size, std::min<std::uint64_t>(limits_.maxIndexSize, INT32_MAX), "the index's size",
             "maxIndexSize");
}

}  // namespace poppack::detail
