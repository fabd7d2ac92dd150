#include "container/footer_chain.hpp"

#include <cstring>

#include "base/fail.hpp"
#include "format/identify.hpp"
#include "format/record_walker.hpp"
#include "io/input.hpp"

namespace poppack::detail {
namespace {

// Also what a file looks like when it is cut just after a Poppack file that it holds as a payload.
[[noreturn]] void failNoFooter(const Source& source, std::uint64_t end) {
  failTruncated(source.size(), end == source.size()
                                   ? std::string("without a footer")
                                   : concat("and what comes before byte ", end, " has no footer"));
}

}  // namespace

LocatedFooter readFooter(const Source& source, std::uint64_t end, std::size_t tailSize) {
  if (end == 0 || end % kSegmentAlignment != 0) failNoFooter(source, end);
  const auto tail = std::make_shared<Buffer>(std::min(tailSize, end));
  readAt(source, end - tail->size(), *tail);
  Footer footer;
  std::memcpy(&footer, tail->end() - kFooterSize, kFooterSize);
  if (!looksLikeFooter(footer)) failNoFooter(source, end);
  checkFooter(footer);
  require(footer.segmentSize <= end, "bytes are missing: a segment of ", footer.segmentSize,
          " bytes ends at offset ", end);
  return {end - footer.segmentSize, footer, View(*tail, tail)};
}

void followFooters(const Source& source, std::uint64_t end, std::size_t tailSize,
                   const Limits& limits, const std::function<void(const LocatedFooter&)>& visit) {
  std::vector<std::byte> start(std::min(kIdentifyingBytes, end));
  if (!start.empty()) readAt(source, 0, start);
  const Header header = checkHeader(start);

  std::optional<Footer> later;
  for (std::uint64_t count = 1; end != 0; ++count) {
    checkLimit(count, limits.maxSegments, "the number of segments", "maxSegments");
    const LocatedFooter found = readFooter(source, end, tailSize);
    if (later) checkAppendedTo(*later, &found.footer);
    visit(found);
    later = found.footer;
    end = found.segmentStart;
  }
  checkAppendedTo(*later, nullptr);
  checkHeaderAgainstFooter(header, *later);
}

std::uint64_t endOfWholeSegments(const std::shared_ptr<const Source>& source,
                                 const Limits& limits) {
  RecordWalker walker(ByteStream(source, 0), limits);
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
