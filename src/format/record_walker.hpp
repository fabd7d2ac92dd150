#pragma once

#include <optional>
#include <string_view>

#include "format/index.hpp"
#include "io/byte_stream.hpp"

namespace poppack::detail {

struct WalkedSection {
  SectionRecord record;
  std::uint64_t offset;  ///< In the segment.
  SectionInfo info;
};

struct WalkedChunk {
  /// As the index would list it, but with no hash if the payload is contiguous.
  Chunk chunk;
  std::uint32_t decodedSize;
};

struct WalkedTail {
  View index;
  Footer footer;
};

/// Goes forward through a file's records and checks each one. What payloads hold is for its caller.
/// The calls follow the grammar:
///
///     while (beginSegment()) {
///       while (beginSection()) {
///         while (nextChunk()) readStored() or skipStored();
///       }
///       readTail();
///     }
class RecordWalker {
 public:
  RecordWalker(ByteStream in, const Limits& limits) : in_(std::move(in)), limits_(limits) {}

  /// False if the file ends where the last segment did.
  bool beginSegment();
  const Header& header() const noexcept { return header_; }
  const View& attributes() const noexcept { return attributes_; }
  /// What it reads, unless that is a pipe.
  const Source* source() const noexcept { return in_.source(); }
  std::uint64_t position() const noexcept { return in_.position(); }
  std::uint64_t segmentStart() const noexcept { return segmentStart_; }

  /// Nothing once the index record has been read.
  std::optional<WalkedSection> beginSection();
  /// Nothing once the end record has been read.
  std::optional<WalkedChunk> nextChunk();
  void readStored(MutableBytes out) { read(out, "a section"); }
  /// Only over a Source.
  void skipStored(std::uint64_t size) { in_.skip(size); }
  const EndRecord& endRecord() const noexcept { return end_; }

  /// Where the segment ends in the file, once the index record has been read.
  std::uint64_t segmentEnd() const noexcept { return segmentEnd_; }
  WalkedTail readTail();

 private:
  std::uint64_t offset() const noexcept { return in_.position() - segmentStart_; }
  void read(MutableBytes out, std::string_view inside);
  View readGrowing(std::uint64_t size, std::string_view inside);
  RawRecord readRecord(std::string_view inside);
  void readPaddingUpTo(std::uint64_t end, std::string_view inside);

  ByteStream in_;
  Limits limits_;
  std::uint64_t segmentStart_ = 0;
  std::uint64_t segmentEnd_ = 0;
  std::uint64_t indexSize_ = 0;
  Header header_;
  View attributes_;
  SectionRecord section_;
  std::uint64_t decodedSoFar_ = 0;
  EndRecord end_;
};

/// Throws Error(Truncated) for a file that ends at `size`. `where` is such as "inside a section".
[[noreturn]] void failTruncated(std::uint64_t size, std::string_view where);

}  // namespace poppack::detail
