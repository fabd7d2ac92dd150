#include "support/read_ahead.hpp"

#include "support/bytes.hpp"

namespace poppack::detail {
namespace {

constexpr std::size_t kWindowForCopying = 8 * kChunkSize;
constexpr std::size_t kMostSectionsInWindow = 1 << 14;

std::uint64_t endOfPart(const LoadRequest& part) { return part.offset + part.out.size(); }

}  // namespace

ReadAhead::ReadAhead(const Reader& reader)
    : ReadAhead([reader](std::span<const LoadRequest> requests) { reader.readInto(requests); },
                kWindowForCopying, kWindowForCopying) {}

std::size_t ReadAhead::add(Section section) {
  sections_.push_back(std::move(section));
  return sections_.size() - 1;
}

const LoadRequest& ReadAhead::hold(std::size_t place, std::uint64_t begin, std::uint64_t end) {
  const LoadRequest* part = partOf(place);
  const bool isInOrder = part != nullptr && begin >= part->offset && begin <= endOfPart(*part);
  if (isInOrder && end <= endOfPart(*part)) return *part;
  const std::uint64_t start = begin - begin % kChunkSize;
  const std::size_t ahead = isInOrder ? std::min(2 * windowSize_, largestSize_) : firstSize_;
  moveWindow(place, start, std::max<std::uint64_t>(alignUp(end, kChunkSize) - start, ahead));
  return window_.front();
}

void ReadAhead::read(std::size_t place, std::uint64_t offset, MutableBytes out) {
  const auto copyFrom = [&](const LoadRequest& part) {
    const MutableBytes to =
        takeFront(out, std::min<std::uint64_t>(out.size(), endOfPart(part) - offset));
    copyBytes(part.out.subspan(offset - part.offset, to.size()), to.data());
    offset += to.size();
  };
  const LoadRequest* part = partOf(place);
  if (part != nullptr && offset >= part->offset && offset < endOfPart(*part)) copyFrom(*part);
  if (out.size() >= kChunkSize) {
    const LoadRequest direct{sections_[place], out, offset};
    load_({&direct, 1});
  } else if (!out.empty()) {
    copyFrom(hold(place, offset, offset + out.size()));
  }
}

bool ReadAhead::hasPassed(std::size_t place, std::uint64_t offset) const {
  return !window_.empty() && std::pair(place, offset) < std::pair(first_, window_.front().offset);
}

const LoadRequest* ReadAhead::partOf(std::size_t place) const {
  return place >= first_ && place - first_ < window_.size() ? &window_[place - first_] : nullptr;
}

void ReadAhead::moveWindow(std::size_t place, std::uint64_t offset, std::size_t size) {
  window_.clear();  // After a failure it holds nothing.
  first_ = place;
  windowSize_ = size;
  if (place + 1 == sections_.size())
    size = std::min<std::uint64_t>(size, sections_[place].size() - offset);
  if (memory_.size() < size) memory_ = Buffer(size);

  MutableBytes room(memory_.data(), size);
  std::vector<LoadRequest> wanted;
  for (const Section& section : std::span(sections_).subspan(place)) {
    const std::uint64_t left = section.size() - offset;
    const std::size_t taken = left <= room.size() ? left : room.size() - room.size() % kChunkSize;
    wanted.push_back({section, takeFront(room, taken), std::exchange(offset, 0)});
    if (taken < left || wanted.size() == kMostSectionsInWindow) break;
  }
  load_(wanted);
  window_ = std::move(wanted);
}

}  // namespace poppack::detail
