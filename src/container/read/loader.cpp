#include "container/read/loader.hpp"

#include <algorithm>
#include <atomic>

#include "base/access.hpp"
#include "base/fail.hpp"
#include "container/read/chunk_check.hpp"
#include "container/read/pieces.hpp"
#include "exec/parallel.hpp"

namespace poppack::detail {
namespace {

// Threads that meet on a huge page both clear it, so tasks are large until the work runs low.
constexpr std::size_t kLargestTask = 32 * kMiB;
constexpr std::size_t kCheckTask = 4 * kMiB;
constexpr std::size_t kSmallestRemoteTask = 4 * kMiB;
// Nothing reads ahead of a direct or a remote read, and its thread sleeps meanwhile.
constexpr unsigned kSlowReadsInFlight = 8;

// Counts on any thread, and reports on the caller's.
class Progress {
 public:
  explicit Progress(const ReaderOptions& options) : callback_(options.onProgress) {}

  void add(std::uint64_t bytes, unsigned worker) {
    unreported_ += bytes;
    if (worker == 0) report();
  }
  void report() {
    const std::uint64_t bytes = unreported_.exchange(0);
    if (callback_ && bytes != 0) callback_(bytes);
  }

 private:
  const std::function<void(std::uint64_t)>& callback_;
  std::atomic<std::uint64_t> unreported_ = 0;
};

}  // namespace

unsigned loadThreads(const ReaderOptions& options, bool remote) noexcept {
  const unsigned threads = resolveThreads(options.threads);
  const bool waits = options.directIo || remote;
  return waits && options.threads == 0 ? std::max(threads, kSlowReadsInFlight) : threads;
}

bool isRemote(const Section& section) { return Access::segment(section)->source->isRemote(); }

void loadInto(std::span<const LoadRequest> requests, const ReaderOptions& options) {
  std::vector<Piece> pieces;
  pieces.reserve(requests.size());
  for (const auto& [section, out, offset] : requests) addPieces(section, offset, out, pieces);
  sortInFileOrder(pieces);

  const std::size_t total = decodedSizeOf(pieces);
  const bool remote = std::ranges::any_of(requests, isRemote, &LoadRequest::section);
  const unsigned threads = total >= 2 * kChunkSize ? loadThreads(options, remote) : 1;
  const std::size_t smallest = remote ? kSmallestRemoteTask : kChunkSize;
  std::vector<std::size_t> bounds{0};
  for (std::size_t left = total; left != 0;) {
    const std::size_t begin = bounds.back();
    bounds.push_back(
        endOfRun(pieces, begin, std::clamp(left / threads / 2, smallest, kLargestTask)));
    left -= decodedSizeOf(std::span(pieces).subspan(begin, bounds.back() - begin));
  }

  std::vector<PieceLoader> workers(threads);
  Progress progress(options);
  parallelFor(bounds.size() - 1, threads, [&](std::size_t task, unsigned worker) {
    const auto mine = std::span(pieces).subspan(bounds[task], bounds[task + 1] - bounds[task]);
    workers[worker].load(mine);
    std::size_t delivered = 0;
    for (const Piece& piece : mine) delivered += piece.out.size();
    progress.add(delivered, worker);
  });
  progress.report();
}

void checkInPlace(const Section& section, std::uint64_t firstChunk, Bytes bytes) {
  const Segment& segment = *Access::segment(section);
  if (segment.options->skipPayloadVerification) return;
  const std::span<const Chunk> chunks = segment.index.chunksOf(Access::number(section));
  const std::size_t tasks = alignUp(bytes.size(), kCheckTask) / kCheckTask;
  Progress progress(*segment.options);
  const auto checkTask = [&](std::size_t task, unsigned worker) {
    const std::size_t start = task * kCheckTask;
    const Bytes mine = bytes.subspan(start, std::min(kCheckTask, bytes.size() - start));
    hashEachChunk(mine, [&](std::size_t offset, const Hash& found, std::size_t /*size*/) {
      const std::uint64_t number = firstChunk + (start + offset) / kChunkSize;
      const ChunkPlace place{number, segment.start + chunks[number].offset};
      withContext([&] { return contextOf(section); },
                  [&] { checkChunk(place, found, chunks[number]); });
    });
    progress.add(mine.size(), worker);
  };
  parallelFor(tasks, tasks > 1 ? resolveThreads(segment.options->threads) : 1, checkTask);
  progress.report();
}

}  // namespace poppack::detail
