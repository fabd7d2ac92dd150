#pragma once

#include <functional>
#include <span>
#include <unordered_map>
#include <vector>

#include "codec/parent_finder.hpp"
#include "container/read/chain_decoder.hpp"
#include "format/segment_encoder.hpp"
#include "poppack/writer.hpp"

namespace poppack::detail {

/// Compresses the chunks of one segment, each against the most similar earlier one. It keeps the
/// stored bytes as far back as a chain can reach, and decodes parents from those.
///
/// Parents are chosen before the chunks just ahead have been compressed, so that threads can share
/// that work. So chunks go in rounds, and what became of a chunk counts only from the next round
/// on. Rounds follow from the sizes of the chunks alone, which keeps the bytes the same for any
/// number of threads.
class CrossEncoder {
 public:
  static constexpr std::size_t kRoundSize = 32 * kMiB;
  static constexpr std::size_t kLeastShareOfRound = 32 * kKiB;

  struct Job {
    std::uint32_t number = 0;  ///< Of the chunk, in its segment.
    std::uint32_t round = 0;   ///< The number of the first chunk of its round.
    /// For a chunk that is copied, its place in its own index. `encoded` then starts as it is
    /// stored there, and stays so unless its parent is not to be had.
    const Chunk* original = nullptr;
    EncodedChunk encoded{};
    View decoded{};
    Sketch sketch{};
    unsigned novelty = 0;
    View stored{};  ///< Owns the bytes of `encoded`, in the end.
  };

  /// The first three must outlive this.
  CrossEncoder(const SegmentEncoder& segment, KeptChunks& kept, const WriterOptions& options,
               unsigned threads);

  /// The jobs are of one round, and in order. All chunks of earlier rounds and calls are written.
  void encode(std::span<Job> jobs, unsigned threads);
  /// What to write for a job, whose FrameRecord is the segment's next. It lasts until the next
  /// call.
  EncodedChunk admit(const Job& job);

 private:
  struct Worker {
    explicit Worker(KeptChunks& kept) : parents(kept) {}

    ChainDecoder parents;
    ChunkEncoder encoder;
    Scratch alone;
    Scratch aloneAtLevel;
  };

  using DecodedAt = std::function<View(std::uint32_t number, Worker& worker)>;

  void beginRound(std::uint32_t round, std::span<const Chunk> chunks);
  void chooseParent(Job& job, const DecodedAt& decodedAt, unsigned threads);
  EncodedChunk compress(const Job& job, Bytes parent, Worker& worker) const;

  const SegmentEncoder& segment_;
  KeptChunks& kept_;
  const Limits& limits_;
  int level_;
  ParentFinder finder_;
  std::vector<Worker> workers_;
  std::uint32_t round_ = 0;
  std::vector<std::uint32_t> inRound_;
  std::unordered_map<const Chunk*, std::uint32_t> copies_;  // The number that each original got.
};

}  // namespace poppack::detail
