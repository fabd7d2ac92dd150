#pragma once

#include <optional>
#include <vector>

#include "container/read/delta_decoder.hpp"
#include "container/stream/prechecked_source.hpp"
#include "format/index_builder.hpp"
#include "format/record_walker.hpp"
#include "poppack/error.hpp"

namespace poppack::detail {

/// Reads payloads from a RecordWalker a few chunks at a time, checks and decodes those in parallel,
/// and lists them in an IndexBuilder. The last bytes are given out only once the digest holds.
class PayloadDecoder {
 public:
  /// `prechecked` may be null. Otherwise it is what `walker` reads, and the chunks that it has
  /// checked are passed over, so that the bytes which this gives mean nothing. All three
  /// must outlive this.
  PayloadDecoder(RecordWalker& walker, const ReaderOptions& options,
                 const PrecheckedSource* prechecked);

  /// `index` has just begun `section`, and must last until that has ended.
  /// So must `bases`, which is null unless the segment is a delta.
  void begin(const WalkedSection& section, IndexBuilder& index, const Bases* bases);
  bool hasEnded() const noexcept { return ended_; }

  /// The next decoded bytes, valid until the next call. Meaningless if undecodable().
  MutableBytes nextBatch();

  /// Set once the section turns out to need an unknown filter or codec. Its stored bytes can still
  /// be checked and passed over.
  const std::optional<Error>& undecodable() const noexcept { return undecodable_; }

 private:
  struct Item {
    WalkedChunk walked;
    MutableBytes stored;
    MutableBytes decoded;
    std::optional<PrecheckedSource::ChunkHashes> known;
    Hash decodedHash{};
  };

  void readBatch();
  void decode(std::size_t number, unsigned worker);
  void noteDecodability(Codec codec);
  void keepForChildren(const Item& item);
  std::optional<ChainEnd> chainEndOf(std::size_t number) const;
  void end();

  RecordWalker& walker_;
  const Limits& limits_;
  unsigned threads_;
  const PrecheckedSource* prechecked_;
  const Source* file_;  // Null if parents are kept, and not read again.
  KeptChunks kept_;
  std::vector<DeltaDecoder> decoders_;
  std::vector<Scratch> stored_;  // One for each item of a batch.
  Scratch decoded_;
  std::vector<Item> batch_;

  IndexBuilder* index_ = nullptr;
  IndexTables tables_;  // With the batch, if it is framed.
  const Bases* bases_ = nullptr;
  std::optional<WalkedSection> section_;
  std::optional<WalkedChunk> upcoming_;
  Digester digester_;
  std::optional<Error> undecodable_;
  bool ended_ = true;
};

}  // namespace poppack::detail
