#pragma once

#include <exception>
#include <list>
#include <mutex>
#include <span>
#include <vector>

#include "container/read/pieces.hpp"
#include "support/read_ahead.hpp"

namespace poppack::detail {

/// Reads sections for a copy, whose threads ask for one chunk at a time and nearly in order. From a
/// server it fetches what comes next too. Safe to share among threads.
class ChunkReader {
 public:
  /// `sections` must outlive this.
  explicit ChunkReader(std::span<const Section> sections);

  /// Fills `out` with the checked chunk at `offset` in the payload of sections[index]. With `room`,
  /// it gives the chunk as it is stored, too.
  EncodedChunk read(std::size_t index, std::uint64_t offset, MutableBytes out,
                    Scratch* room = nullptr);

 private:
  struct Worker {
    explicit Worker(KeptChunks& kept) : loader(kept) {}

    PieceLoader loader;
    Scratch stored;
  };
  struct RemoteChunk {
    const Segment* segment;
    const Chunk* chunk;
  };

  std::list<Worker> takeWorker();
  bool inTurn(const std::function<bool()>& work);
  bool copyDecoded(std::size_t place, std::uint64_t offset, MutableBytes out);
  bool copyFromWindow(std::size_t place, MutableBytes out);
  void moveWindow();

  std::span<const Section> sections_;
  std::vector<RemoteChunk> remote_;  // Of all the sections that are on servers, in order.
  // For each section, its place in `decoded_`, or else that in `remote_` where it starts.
  std::vector<std::size_t> firsts_;
  KeptChunks kept_;
  std::mutex workersMutex_;
  std::list<Worker> idleWorkers_;
  std::timed_mutex mutex_;  // For the rest.
  std::size_t windowStart_ = 0;
  std::vector<ReadRequest> window_;  // For the places from `windowStart_` on.
  Scratch memory_;
  ReadAhead decoded_;
  std::exception_ptr failure_;  // Else each waiting thread would try again, in turn.
};

}  // namespace poppack::detail
