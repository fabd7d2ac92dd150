#pragma once

#include <memory>
#include <optional>

#include "container/read/segment.hpp"
#include "format/record_walker.hpp"

namespace poppack::detail {

/// A file for one walk from its start to its end, which reads each byte once.
///
/// The indexes say where the chunks are, so threads read the file ahead of the walk and check each
/// chunk while it is in their cache. They keep only its hashes, and the records between the chunks.
/// A chunk that fails is left for the walk to read, which then reports it as it would in a pipe.
/// Unlike other sources, it is for one thread.
class PrecheckedSource final : public Source {
 public:
  struct ChunkHashes {
    Hash stored;
    Hash decoded;
  };

  /// `segments` are some of `source`'s, in file order. `options` must outlive this.
  PrecheckedSource(std::shared_ptr<const Source> source, Segments segments,
                   const ReaderOptions& options);
  ~PrecheckedSource() override;

  std::string name() const override { return source_->name(); }
  std::uint64_t size() const override { return source_->size(); }
  void read(std::span<const ReadRequest> requests) const override;

  /// What this reads, which any thread may read.
  const Source& file() const noexcept { return *source_; }
  /// The hashes of a chunk that has passed as just such a chunk at this place in the file.
  std::optional<ChunkHashes> hashesOf(std::uint64_t offset, const WalkedChunk& chunk,
                                      Filter filter) const;
  /// Call this after the walk. Throws the first failure of any chunk, such as of its signature.
  void requireAllPassed() const;

 private:
  class Ahead;

  std::shared_ptr<const Source> source_;
  std::unique_ptr<Ahead> ahead_;
};

}  // namespace poppack::detail
