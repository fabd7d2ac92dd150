#include "container/read/footer_chain.hpp"

#include <cstring>

#include "format/identify.hpp"
#include "format/record_walker.hpp"
#include "io/input.hpp"
#include "support/fail.hpp"

namespace poppack::detail {
namespace {

// Also what a file looks like when it is cut just after a Poppack file that it holds as a payload.
[[noreturn]] void failNoFooter(const Source& source, std::uint64_t end) {
  failTruncated(source.size(),
                end == source.size()
                    ? std::string("without a footer")
                    : fmt::format("and what comes before byte {} has no footer", end));
}

void requireRoomForFooter(const Source& source, std::uint64_t end) {
  if (end == 0 || end % kSegmentAlignment != 0) failNoFooter(source, end);
}

// `tail` is the bytes of the file that end at `end`.
LocatedFooter footerAtEndOf(Bytes tail, const Source& source, std::uint64_t end) {
  Footer footer;
  std::memcpy(&footer, tail.last(kFooterSize).data(), kFooterSize);
  if (!looksLikeFooter(footer)) failNoFooter(source, end);
  checkFooter(footer);
  require(footer.segmentSize <= end, "bytes are missing: a segment of {} bytes ends at offset {}",
          footer.segmentSize, end);
  return {end - footer.segmentSize, footer};
}

}  // namespace

LocatedFooter readFooter(const Source& source, std::uint64_t end) {
  requireRoomForFooter(source, end);
  std::array<std::byte, kFooterSize> tail;
  readAt(source, end - kFooterSize, tail);
  return footerAtEndOf(tail, source, end);
}

FooterChain::FooterChain(const Source& source, std::uint64_t end, std::size_t readSize,
                         const Limits& limits)
    : source_(source), end_(end), readSize_(readSize), maxSegments_(limits.maxSegments) {
  std::vector<std::byte> start(std::min<std::uint64_t>(kIdentifyingBytes, end));
  if (!start.empty()) readAt(source, 0, start);
  header_ = checkHeader(start);
}

std::optional<LocatedFooter> FooterChain::next() {
  constexpr std::uint64_t kSmallSegment = 256 * kKiB;
  if (end_ == 0) {
    checkAppendedTo(*later_, nullptr);
    checkHeaderAgainstFooter(header_, *later_);
    return std::nullopt;
  }
  checkLimit(++count_, maxSegments_, "the number of segments", "maxSegments");
  requireRoomForFooter(source_, end_);
  const bool isHeldWhole = held_.size() >= kFooterSize &&
                           footerAtEndOf(held_, source_, end_).footer.segmentSize <= held_.size();
  if (!isHeldWhole) readBeforeEnd();
  LocatedFooter found = footerAtEndOf(held_, source_, end_);
  if (later_) checkAppendedTo(*later_, &found.footer);
  found.before = held_.first(held_.size() - kFooterSize);

  const std::uint64_t size = found.footer.segmentSize;
  held_ = held_.first(held_.size() - std::min<std::uint64_t>(held_.size(), size));
  bytesOfSmallSegments_ = size <= kSmallSegment ? bytesOfSmallSegments_ + size : 0;
  later_ = found.footer;
  end_ = found.segmentStart;
  return found;
}

// After many small segments there are likely more, and a server is asked for them together.
void FooterChain::readBeforeEnd() {
  constexpr std::uint64_t kLargestRead = 4 * kMiB;
  const std::uint64_t guess =
      source_.isRemote() ? std::min(bytesOfSmallSegments_, kLargestRead) : 0;
  const MutableBytes bytes = memory_.get(std::min(std::max<std::uint64_t>(readSize_, guess), end_));
  readAt(source_, end_ - bytes.size(), bytes);
  held_ = bytes;
}

std::uint64_t endOfWholeSegments(const std::shared_ptr<const Source>& source,
                                 const Limits& limits) {
  RecordWalker walker(ByteStream::forSkipping(source, 0), limits);
  std::uint64_t end = 0;
  try {
    while (walker.beginSegment()) {
      while (walker.beginSection()) {
        while (const auto next = walker.nextChunk()) walker.skipStored(next->chunk.storedSize);
      }
      walker.readTail();
      end = walker.segmentEnd();
    }
  } catch (const Error& error) {
    // Damage must not pass for a torn tail, and hide the whole segments after it.
    if (end == 0 || error.code() != ErrorCode::Truncated) throw;
  }
  return end;
}

}  // namespace poppack::detail
