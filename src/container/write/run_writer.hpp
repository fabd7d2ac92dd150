#pragma once

#include <span>
#include <vector>

#include "container/write/write_step.hpp"
#include "poppack/writer.hpp"
#include "support/progress.hpp"

namespace poppack::detail {

/// Writes uncompressed steps to a file on several threads. Their places follow from their sizes, so
/// each thread copies the chunks of one run of the file, hashes the copies, has the records put
/// between them, and writes the run while it is still in that thread's cache.
class RunWriter {
 public:
  /// All three must outlive this.
  RunWriter(SegmentEncoder& encoder, BufferedSink& out, const WriterOptions& options,
            unsigned threads)
      : encoder_(encoder), out_(out), options_(options), workers_(threads) {}

  /// False, with none of the steps done, if they or the sink do not suit.
  bool tryWrite(std::span<const WriteStep> steps, const Fetch& fetch, Progress* progress);

 private:
  // Steps that end just after a multiple of the run size, except at the end of all.
  struct Task {
    std::span<const WriteStep> steps;
    LayoutForecast before;
    std::uint64_t end;
  };
  struct Worker {
    Scratch scratch;
    MutableBytes memory;
    std::vector<HashedChunk> chunks;
    BufferedSink::Run run;
  };

  std::vector<Task> plan(std::span<const WriteStep> steps) const;
  void copyAndHash(const Task& task, const Fetch& fetch, Progress* progress, unsigned number);
  void addRecords(const Task& task, Worker& worker);

  SegmentEncoder& encoder_;
  BufferedSink& out_;
  const WriterOptions& options_;
  std::vector<Worker> workers_;
};

}  // namespace poppack::detail
