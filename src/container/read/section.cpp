#include "poppack/section.hpp"

#include <algorithm>

#include "container/read/loader.hpp"
#include "container/read/pieces.hpp"
#include "container/read/views.hpp"
#include "support/access.hpp"
#include "support/fail.hpp"

namespace poppack {
namespace {

using namespace detail;

template <typename Mapped>
Mapped mapPart(const Section& section, std::uint64_t offset, std::optional<std::uint64_t> size) {
  const PayloadRange range{&section, offset,
                           size.value_or(section.size() - std::min(offset, section.size()))};
  checkRange(section, offset, range.size);
  const Segment& segment = *Access::segment(section);
  if (!segment.copiesViews()) {
    return std::move(mapChecked<Mapped>({&range, 1}, *segment.options).front());
  }
  Buffer copy =
      withContext([&] { return contextOf(section); }, [&] { return allocateResult(range.size); });
  section.readInto(copy, offset);
  return asMapped<Mapped>(std::move(copy));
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

// Of a delta's sections, nothing tells how the whole file would have stored them.
Compression Section::compression() const noexcept {
  const Entry& owner = segment_->index.payloadOwner(number_);
  if (segment_->isDelta() || owner.layout != Layout::Framed || size() == 0)
    return Compression::None;
  // Even a raw chunk may be a parent.
  if (segment_->isCrossCompressed() && owner.filter == Filter::None) return Compression::Cross;
  const auto isRaw = [](const Chunk& chunk) { return chunk.codec == Codec::Raw; };
  return std::ranges::all_of(segment_->index.chunksOf(number_), isRaw) ? Compression::None
                                                                       : Compression::Zstd;
}

std::optional<Section> Section::original() const {
  if (ownsPayload(layout())) return std::nullopt;
  return sectionAt(segment_, segment_->index.entry(number_).original);
}

std::size_t Section::segment() const noexcept { return segment_->position; }

std::optional<Hash> Section::baseDigest() const { return baseDigestOf(*this); }

Buffer Section::load() const {
  Buffer buffer =
      withContext([&] { return contextOf(*this); }, [&] { return allocateResult(size()); });
  readInto(buffer);
  return buffer;
}

std::string Section::loadText() const {
  std::string text =
      withContext([&] { return contextOf(*this); }, [&] { return std::string(size(), '\0'); });
  readInto(text);
  return text;
}

void Section::readInto(MutableBytes out, std::uint64_t offset) const {
  const Wanted wanted{*this, out, offset};
  loadInto(WantedList{1, [&](std::size_t /*i*/) { return wanted; }}, *segment_->options);
}

std::size_t Section::countOfValues(const ElementType& type, std::size_t valueSize) const {
  const TensorInfo info = tensorInfo();
  if (info.type != type || type.blockElements() != 1 || type.blockBytes() != valueSize) {
    failAt(*this, ErrorCode::Mismatch,
           fmt::format("it is {}, and the values are {} of {} bytes", info.toString(),
                       printable(type.name()), valueSize));
  }
  return size() / valueSize;
}

void Section::readCheckedValues(MutableBytes out, const ElementType& type,
                                std::size_t valueSize) const {
  if (const std::size_t count = countOfValues(type, valueSize); out.size() != size()) {
    failAt(
        *this, ErrorCode::Mismatch,
        fmt::format("it has {} values, and the memory for them {}", count, out.size() / valueSize));
  }
  readInto(out);
}

bool Section::isContiguous() const noexcept {
  return size() == 0 || segment_->index.payloadOwner(number_).layout == Layout::Contiguous;
}

View Section::view(std::uint64_t offset, std::optional<std::uint64_t> size) const {
  return mapPart<View>(*this, offset, size);
}

Buffer Section::viewCopyOnWrite() const { return mapPart<Buffer>(*this, 0, size()); }

Buffer Section::viewPartCopyOnWrite(std::uint64_t offset, std::uint64_t size) const {
  return mapPart<Buffer>(*this, offset, size);
}

}  // namespace poppack
