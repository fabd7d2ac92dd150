// The rules that an index's numbers must keep before anything is read by them.

#include <algorithm>

#include "format/index.hpp"
#include "support/fail.hpp"

namespace poppack::detail {
namespace {

// Lays the sections out again from their sizes alone, and requires every offset to come out equal.
class LayoutCheck {
 public:
  explicit LayoutCheck(const IndexTables& tables)
      : tables_(tables), offset_(kRecordSize + tables.attributes.size()) {}

  void section(std::size_t number) {
    const Entry& entry = tables_.entries[number];
    checkStorage(entry.layout, entry.alignmentLog2);
    require(entry.offset == offset_ && entry.descriptorOffset == descriptorOffset_,
            "it is not where the section before it ends");
    offset_ += kRecordSize + entry.descriptorSize;
    descriptorOffset_ += alignUp(entry.descriptorSize, 8);
    if (ownsPayload(entry.layout)) {
      payload(entry);
    } else {
      const Entry& original =
          checkOriginal(entry.layout, entry.original, tables_.entries.first(number));
      require(entry.size == original.size && entry.digest == original.digest &&
                  entry.firstChunk == original.firstChunk,
              "its payload is not that of its original");
    }
    offset_ += kRecordSize;
  }

  void end(const Footer& footer) const {
    require(nextChunk_ == tables_.chunks.size() &&
                descriptorOffset_ == tables_.descriptors.size() &&
                indexOffset(offset_ + kRecordSize, footer.indexSize) == footer.indexOffset,
            "the index does not add up to the segment");
  }

 private:
  void payload(const Entry& entry) {
    const std::uint64_t count = chunkCount(entry.size);
    require(entry.firstChunk == nextChunk_ && fitsWithin(nextChunk_, count, tables_.chunks.size()),
            "its chunks are missing");
    const bool framed = entry.layout == Layout::Framed;
    if (!framed) offset_ = payloadOffset(offset_, entry.size, entry.alignmentLog2);
    for (std::uint64_t number = 0; number < count; ++number) {
      const Chunk& chunk = tables_.chunks[nextChunk_++];
      if (framed) offset_ += kRecordSize;
      require(chunk.offset == offset_ && (framed || chunk.codec == Codec::Raw),
              "chunk {} does not suit its layout", number);
      checkChunkSizes(chunk.codec, chunk.storedSize, decodedChunkSize(entry.size, number));
      offset_ += chunk.storedSize;
    }
  }

  const IndexTables& tables_;
  std::uint64_t offset_;
  std::uint64_t descriptorOffset_ = 0;
  std::uint64_t nextChunk_ = 0;
};

}  // namespace

void summarise(const ProgramHashes& programs, Footer& footer) {
  footer.hashState = HashState::None;
  footer.programHash = {};
  if (programs.empty()) return;
  const Hash first = programs.begin()->second;
  const bool one =
      std::ranges::all_of(programs, [&](auto& other) { return other.second == first; });
  footer.hashState = one ? HashState::One : HashState::Several;
  if (one) footer.programHash = StoredHash::of(first);
}

const Entry& checkOriginal(Layout layout, std::uint32_t original, std::span<const Entry> earlier) {
  require(original < earlier.size(), "it refers to a section that does not come before it");
  const Layout other = earlier[original].layout;
  require(ownsPayload(other) || (layout == Layout::Alias && other == Layout::Duplicate),
          "it refers to a section that has no payload of its own");
  return earlier[original];
}

std::vector<Key> keysBySection(const IndexTables& tables) {
  constexpr Key kUnset{.section = UINT32_MAX};
  const std::span<const Key> keys = tables.keys;
  require(keys.size() == tables.entries.size() && std::ranges::is_sorted(keys),
          "the index's keys are malformed");
  std::vector<Key> placed;
  reserveMore(placed, keys.size());
  placed.resize(keys.size(), kUnset);
  for (const Key& key : keys) {
    require(key.section < placed.size() && std::exchange(placed[key.section], key) == kUnset,
            "the index's keys are malformed");
  }
  return placed;
}

void checkIndexLimits(const Footer& footer, const Limits& limits) {
  checkLimit(footer.sectionCount, limits.maxSections, "the number of sections", "maxSections");
  checkLimit(footer.indexSize, limits.maxIndexSize, "the index's size", "maxIndexSize");
}

void checkIndexTables(const IndexTables& tables, const Footer& footer, const Limits& limits) {
  checkLimit(tables.attributes.size(), limits.maxDescriptorSize, "the size of the attributes",
             "maxDescriptorSize");
  LayoutCheck layout(tables);
  Footer implied;
  std::size_t number = 0;
  withContext([&] { return fmt::format("the index's entry for section {}", number); },
              [&] {
                for (; number < tables.entries.size(); ++number) {
                  const Entry& entry = tables.entries[number];
                  checkLimit(entry.size, limits.maxDecodedSize, "its size", "maxDecodedSize");
                  layout.section(number);
                  implied.kinds |= kindBit(entry.kind);
                }
              });
  layout.end(footer);
  summarise(tables.programs, implied);
  require(footer.sectionCount == tables.entries.size() && footer.kinds == implied.kinds &&
              footer.hashState == implied.hashState && footer.programHash == implied.programHash,
          "the footer and the index disagree");
}

}  // namespace poppack::detail
