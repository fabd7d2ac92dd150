#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "format/segment_encoder.hpp"
#include "poppack/writer.hpp"

namespace poppack::detail {

/// Fills `out` with a payload's bytes from `offset` on. Called from several threads at once.
using Fetch = std::function<void(std::uint64_t offset, MutableBytes out)>;

/// Cuts payloads into chunks, hashes and compresses them in parallel, and gives them to a
/// SegmentEncoder in order. Work is gathered across sections, so that many small ones use the
/// threads as well as a large one. Memory is a few MiB for each thread.
class EncodeQueue {
 public:
  /// `encoder` and `options` must outlive this.
  EncodeQueue(SegmentEncoder& encoder, const WriterOptions& options, bool sinkIsBuiltIn);

  void beginSection(const SectionRecord& record, const SectionInfo& info, bool compress);
  /// `last` promises that the payload ends with these bytes.
  void write(Bytes bytes, bool last);
  /// The whole payload.
  void write(std::uint64_t size, const Fetch& fetch);
  void endSection();

  /// Hands the encoder everything but an open section's unfinished chunk.
  void drain();

 private:
  struct Start {
    SectionRecord record;
    SectionInfo info;
  };

  // How it is made sure that the bytes hashed are the bytes written. The caller's memory may change
  // at any moment.
  enum class Guard {
    None,        // The chunk is in our own memory.
    CopyFirst,   // It is copied, and the copy is hashed and written.
    HashInSink,  // The same with the copy that the sink makes of a small chunk anyway.
    HashAgain,   // A user's Sink gets a large chunk where it lies, as it may know that memory.
  };
  // What is written at once, in this order. Each part is optional.
  struct Step {
    std::optional<Start> start{};
    std::size_t chunkSize = 0;
    const std::byte* chunk = nullptr;  // If null, the chunk is fetched.
    std::uint64_t fetchOffset = 0;
    bool compress = false;
    Filter filter = Filter::None;
    Guard guard = Guard::None;
    bool ends = false;
  };

  // Holds one chunk between its encoding and its turn to be written.
  struct Slot {
    Scratch decoded;
    Scratch compressed;
    HashedChunk result;
  };

  void pushChunk(std::size_t size, const std::byte* data, std::uint64_t fetchOffset = 0);
  void pushCallers(Bytes chunk);
  void pushStaged();
  void run(const Fetch& fetch);
  void encode(const Step& step, const Fetch& fetch, Slot& slot, unsigned worker);
  void emit(const Step& step, const Slot& slot);

  SegmentEncoder& encoder_;
  const WriterOptions& options_;
  bool sinkIsBuiltIn_;
  unsigned threads_;
  std::vector<Step> steps_;
  std::vector<Slot> slots_;
  std::vector<ChunkEncoder> chunkEncoders_;
  bool compress_ = false;
  bool isContiguous_ = false;
  Filter filter_ = Filter::None;
  // Copies of bytes that the caller has taken back. [0, staged_) belongs to steps, and the
  // `partial_` bytes after that are the start of the next chunk.
  Buffer staging_;
  std::size_t staged_ = 0;
  std::size_t partial_ = 0;
  std::size_t stagingTarget_;
};

}  // namespace poppack::detail
