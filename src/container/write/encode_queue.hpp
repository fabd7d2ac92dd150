#pragma once

#include <memory>
#include <span>
#include <vector>

#include "container/write/cross_encoder.hpp"
#include "container/write/delta_encoder.hpp"
#include "container/write/run_writer.hpp"
#include "poppack/writer.hpp"

namespace poppack::detail {

/// Cuts payloads into chunks, hashes and compresses them in parallel, and gives them to a
/// SegmentEncoder in order. Work is gathered across sections, so that many small ones use the
/// threads as well as a large one. Memory is a few MiB for each thread, and the CrossEncoder's.
class EncodeQueue {
 public:
  /// All three must outlive this. `out` is the encoder's.
  EncodeQueue(SegmentEncoder& encoder, BufferedSink& out, const WriterOptions& options);

  /// A section with a `base` has Compression::Zstd.
  void beginSection(const SectionRecord& record, const SectionInfo& info, Compression compression,
                    std::shared_ptr<DeltaBase> base = nullptr);
  /// `last` promises that the payload ends with these bytes. They must stay valid until
  /// finishBorrowed() returns.
  void borrow(Bytes bytes, bool last);
  void finishBorrowed();
  /// The whole payload.
  void write(std::uint64_t size, const Fetch& fetch);
  /// The same for one that keeps its encoding, and has these chunks in its own index.
  void copy(std::uint64_t size, std::span<const Chunk> chunks, const FetchStored& fetch);
  void endSection();

  /// Stored bytes count towards `progress` from now on. It may be null.
  void reportTo(Progress* progress) noexcept { progress_ = progress; }

  /// Hands the encoder everything but an open section's unfinished chunk.
  void drain();

 private:
  using Step = WriteStep;
  using Guard = WriteStep::Guard;

  // Holds one chunk between its encoding and its turn to be written.
  struct Slot {
    Scratch decoded;
    Scratch compressed;
    HashedChunk result;
  };

  void pushChunk(std::size_t size, const std::byte* data);
  void pushCallers(Bytes chunk, bool isUnderOneRun);
  void pushStaged();
  void run(const Fetch& fetch);
  std::size_t costOf(const Step& step) const;
  unsigned threadsFor(std::span<const Step> steps) const;
  void runAlone(std::span<const Step> steps, const Fetch& fetch);
  void runWithParents(std::span<const Step> steps, const Fetch& fetch);
  CrossEncoder::Job startJob(const Step& step, const Fetch& fetch, Slot& slot) const;
  void encode(const Step& step, const Fetch& fetch, Slot& slot, unsigned worker);
  void emit(const Step& step, Slot& slot, const CrossEncoder::Job* job = nullptr);

  SegmentEncoder& encoder_;
  const BufferedSink& out_;
  const WriterOptions& options_;
  unsigned threads_;
  RunWriter runs_;
  Progress* progress_ = nullptr;
  std::vector<Step> steps_;
  bool hasBorrowed_ = false;
  std::vector<Slot> slots_;
  KeptChunks kept_{2 * KeptChunks::kDefaultRoom};
  std::vector<DeltaEncoder> chunkEncoders_;
  std::unique_ptr<CrossEncoder> cross_;  // Made for the first chunk that needs it.
  std::uint32_t chunks_ = 0;             // In the segment, with those of steps.
  std::uint32_t round_ = 0;
  std::size_t roundSize_ = 0;
  bool compress_ = false;
  bool isCross_ = false;
  bool isContiguous_ = false;
  Filter filter_ = Filter::None;
  std::shared_ptr<DeltaBase> base_;
  std::uint64_t offset_ = 0;  // Of the open section's next chunk.
  // Copies of bytes that the caller has taken back. [0, staged_) belongs to steps, and the
  // `partial_` bytes after that are the start of the next chunk.
  Buffer staging_;
  std::size_t staged_ = 0;
  std::size_t partial_ = 0;
  std::size_t stagingTarget_;
};

}  // namespace poppack::detail
