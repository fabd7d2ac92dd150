#pragma once

#include <memory>
#include <optional>

#include "format/index_builder.hpp"
#include "format/segment_rules.hpp"
#include "io/buffered_sink.hpp"

namespace poppack::detail {

/// The SHA-256 of a decoded chunk, for a signature.
using SignedHash = std::array<std::byte, 32>;

/// A chunk that is ready to be written.
struct HashedChunk {
  EncodedChunk encoded;
  std::uint32_t decodedSize = 0;
  Hash storedHash;
  Hash decodedHash;
  std::optional<SignedHash> signedHash{};
};

struct SegmentMarks {
  bool isDelta = false;
  bool isIncomplete = false;
  bool isCrossCompressed = false;
};

/// Works out ahead of a SegmentEncoder where in its sink it will put chunks that are not
/// compressed. The calls mirror the encoder's.
class LayoutForecast {
 public:
  LayoutForecast(std::uint64_t segmentStart, std::uint64_t position, Layout open)
      : start_(segmentStart), position_(position), open_(open) {}

  void beginSection(const SectionRecord& record, const SectionInfo& info);
  /// Gives the position of its first byte.
  std::uint64_t addChunk(std::size_t size);
  void endSection() { position_ += kRecordSize; }
  std::uint64_t position() const noexcept { return position_; }

 private:
  std::uint64_t start_;
  std::uint64_t position_;
  Layout open_;
};

/// Writes one segment's records, in order. Trusts its caller to keep the rules on sizes.
class SegmentEncoder {
 public:
  /// Writes the header. `out` must outlive this.
  SegmentEncoder(BufferedSink& out, Bytes attributes, const Limits& limits, SegmentMarks marks);

  /// `record` gives the storage; the rest of it is filled in here.
  void beginSection(SectionRecord record, const SectionInfo& info);
  void addChunk(const HashedChunk& chunk);
  /// For a chunk of a contiguous payload that the sink copies anyway. Hashes that copy.
  void addSmallChunk(Bytes chunk);
  void endSection();

  /// Writes the index and the footer, and gives the footer's checksum. `appendedTo` is that of the
  /// footer before this segment, if this one is to be bound to it.
  std::uint64_t finish(const SegmentRules& rules, std::optional<std::uint64_t> appendedTo);

  const IndexBuilder& index() const noexcept { return *index_; }
  /// The index that finish() will write, which may outlive this. No section may follow.
  Index finalIndex(const SegmentRules& rules);
  /// One for each stored chunk, if the chunks had them.
  std::span<const SignedHash> signedHashes() const noexcept { return signedHashes_; }
  LayoutForecast forecast() const;
  /// Where the next record goes, in the segment.
  std::uint64_t offset() const noexcept { return out_.position() - start_; }

 private:
  void put(const auto& record) { out_.write(bytesOf(sealed(record, offset()))); }

  BufferedSink& out_;
  std::uint64_t start_;
  Limits limits_;
  bool isIncomplete_;
  Header header_;
  std::shared_ptr<IndexBuilder> index_;
  std::vector<SignedHash> signedHashes_;
  Digester digester_;
};

}  // namespace poppack::detail
