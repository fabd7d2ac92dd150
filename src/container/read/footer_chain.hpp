#pragma once

#include <cstdint>
#include <optional>

#include "format/records.hpp"
#include "poppack/limits.hpp"
#include "poppack/source.hpp"

namespace poppack::detail {

struct LocatedFooter {
  std::uint64_t segmentStart = 0;
  Footer footer{};
  /// The bytes just before the footer, as far as they were read along with it.
  Bytes before{};
};

/// Reads and checks the footer that ends at `end`. Throws Error(Truncated) if there is none.
LocatedFooter readFooter(const Source& source, std::uint64_t end);

/// Follows a file's footers from the last segment to the first.
class FooterChain {
 public:
  /// Checks the header. Each read takes `readSize` bytes, which may hold many small segments.
  /// `source` must outlive this.
  FooterChain(const Source& source, std::uint64_t end, std::size_t readSize, const Limits& limits);

  /// The next footer, whose `before` lasts until the next call. Gives nothing after the first
  /// segment's; only then are the footers known to belong to the file.
  std::optional<LocatedFooter> next();

 private:
  void readBeforeEnd();

  const Source& source_;
  std::uint64_t end_;  // Of the segment that comes next.
  std::size_t readSize_;
  std::uint64_t maxSegments_;
  Header header_;
  std::optional<Footer> later_;
  std::uint64_t count_ = 0;
  std::uint64_t bytesOfSmallSegments_ = 0;  // Since the last large one.
  Scratch memory_;
  Bytes held_;  // They end at end_.
};

/// Where the last whole segment ends in a file that ends inside one, by walking forward over the
/// records. Throws Error(Truncated) if not even the first is whole.
std::uint64_t endOfWholeSegments(const std::shared_ptr<const Source>& source, const Limits& limits);

}  // namespace poppack::detail
