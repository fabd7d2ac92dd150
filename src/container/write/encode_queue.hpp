#pragma once

#include <vector>

#include "container/write/delta_encoder.hpp"
#include "container/write/run_writer.hpp"
#include "poppack/writer.hpp"

namespace poppack::detail {

/// Cuts payloads into chunks, hashes and compresses them in parallel, and gives them to a
/// SegmentEncoder in order. Work is gathered across sections, so that many small ones use the
/// threads as well as a large one. Memory is a few MiB for each thread.
class EncodeQueue {
 public:
  /// All three must outlive this. `out` is the encoder's.
  EncodeQueue(SegmentEncoder& encoder, BufferedSink& out, const WriterOptions& options);

  /// A section with a `base` is also to be compressed.
  void beginSection(const SectionRecord& record, const SectionInfo& info, bool compress,
                    std::shared_ptr<DeltaBase> base = nullptr);
  /// `last` promises that the payload ends with these bytes. They must stay valid until
  /// finishBorrowed() returns.
  void borrow(Bytes bytes, bool last);
  void finishBorrowed();
  /// The whole payload.
  void write(std::uint64_t size, const Fetch& fetch);
  /// The same for one that keeps its encoding.
  void copy(std::uint64_t size, const FetchStored& fetch);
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
  void runInOrder(const Fetch& fetch);
  void encode(const Step& step, const Fetch& fetch, Slot& slot, unsigned worker);
  void emit(const Step& step, const Slot& slot);

  SegmentEncoder& encoder_;
  const BufferedSink& out_;
  const WriterOptions& options_;
  unsigned threads_;
  RunWriter runs_;
  Progress* progress_ = nullptr;
  std::vector<Step> steps_;
  bool hasBorrowed_ = false;
  std::vector<Slot> slots_;
  std::vector<DeltaEncoder> chunkEncoders_;
  bool compress_ = false;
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
