#include "poppack/section.hpp"

#include "base/fail.hpp"
#include "container/read/loader.hpp"
#include "container/read/pieces.hpp"

namespace poppack {
namespace {

using namespace detail;

// Maps payload bytes [begin, end) with `map`, which is one of Source's two ways to.
template <typename Mapped>
Mapped mapPayload(const Section& section, const Segment& segment, std::uint32_t number,
                  std::uint64_t begin, std::uint64_t end,
                  std::optional<Mapped> (Source::*map)(std::uint64_t, std::uint64_t) const) {
  return withContext([&] { return contextOf(section); },
                     [&] {
                       if (!section.isContiguous()) {
                         fail(ErrorCode::Unsupported,
                              "it is compressed or was streamed, and so cannot be mapped; load it, "
                              "or make it contiguous with `poppack repack`");
                       }
                       if (begin == end) return Mapped();
                       checkDecodable(segment.index.payloadOwner(number).filter, Codec::Raw);
                       const std::uint64_t start =
                           segment.start + segment.index.chunksOf(number).front().offset;
                       auto mapped = (*segment.source.*map)(start + begin, end - begin);
                       if (!mapped || mapped->size() != end - begin) {
                         fail(ErrorCode::Unsupported, "its source cannot be mapped; load it");
                       }
                       return std::move(*mapped);
                     });
}

}  // namespace

Section::Section(SectionInfo info, std::shared_ptr<const Segment> segment, std::uint32_t number)
    : SectionInfo(std::move(info)), segment_(std::move(segment)), number_(number) {}

std::uint64_t Section::size() const noexcept { return segment_->index.entry(number_).size; }

std::uint64_t Section::storedSize() const noexcept {
  if (!ownsPayload(layout())) return 0;
  std::uint64_t stored = 0;
  for (const Chunk& chunk : segment_->index.chunksOf(number_)) stored += chunk.storedSize;
  return stored;
}

Hash Section::digest() const noexcept { return segment_->index.entry(number_).digest.value(); }

Layout Section::layout() const noexcept { return segment_->index.entry(number_).layout; }

std::optional<Section> Section::original() const {
  if (ownsPayload(layout())) return std::nullopt;
  return sectionAt(segment_, segment_->index.entry(number_).original);
}

std::size_t Section::segment() const noexcept { return segment_->position; }

Buffer Section::load() const {
  Buffer buffer = withContext([&] { return contextOf(*this); }, [&] { return Buffer(size()); });
  readInto(buffer);
  return buffer;
}

void Section::readInto(MutableBytes out, std::uint64_t offset) const {
  const LoadRequest request{*this, out, offset};
  loadInto({&request, 1}, *segment_->options);
}

bool Section::isContiguous() const noexcept {
  return size() == 0 || segment_->index.payloadOwner(number_).layout == Layout::Contiguous;
}

View Section::view(std::uint64_t offset, std::optional<std::uint64_t> size) const {
  const std::uint64_t wanted = size.value_or(this->size() - std::min(offset, this->size()));
  checkRange(*this, offset, wanted);
  // Whoever can write to a file could change a mapping of it after the check.
  if (segment_->authenticate) {
    const auto copy = withContext([&] { return contextOf(*this); },
                                  [&] { return std::make_shared<Buffer>(wanted); });
    readInto(*copy, offset);
    return {*copy, copy};
  }
  // Only whole chunks can be checked.
  const std::uint64_t begin = offset - offset % kChunkSize;
  const std::uint64_t end =
      wanted == 0 ? begin : std::min(this->size(), alignUp(offset + wanted, kChunkSize));
  View chunks = mapPayload(*this, *segment_, number_, begin, end, &Source::map);
  checkInPlace(*this, begin / kChunkSize, chunks);
  if (chunks.size() == wanted) return chunks;
  const Bytes bytes(chunks.data() + (offset - begin), wanted);
  return {bytes, std::make_shared<const View>(std::move(chunks))};
}

Buffer Section::viewCopyOnWrite() const {
  if (segment_->authenticate) return load();
  Buffer mapped = mapPayload(*this, *segment_, number_, 0, size(), &Source::mapCopyOnWrite);
  checkInPlace(*this, 0, mapped);
  return mapped;
}

}  // namespace poppack
