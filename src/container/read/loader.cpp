#include "container/read/loader.hpp"

#include <algorithm>
#include <numeric>

#include "container/read/pieces.hpp"
#include "io/file_source.hpp"
#include "os/process/process.hpp"
#include "support/access.hpp"
#include "support/parallel.hpp"
#include "support/progress.hpp"

namespace poppack::detail {
namespace {

// Threads that meet on a huge page both clear it, so tasks are large until the work runs low.
constexpr std::size_t kLargestTask = 32 * kMiB;
constexpr std::size_t kSmallestRemoteTask = 4 * kMiB;
// A thread sleeps while it waits for a disk or a server, which work best on several reads at once.
constexpr unsigned kSlowReadsInFlight = 8;
// So many pieces are planned at once. Their plan stays in the CPU's cache.
constexpr std::size_t kWindow = 1 << 15;
// A server must never wait for the plan.
constexpr std::size_t kRemoteWindow = 1 << 20;
// Smaller loads do not ask whether their file is cached.
constexpr std::size_t kSmallestColdLoad = 16 * kMiB;
constexpr std::size_t kColdSamples = 4;

bool prepareIfCold(const Segment& segment, const Chunk& chunk) {
  const FileSource* file = segment.options->directIo ? nullptr : Access::asFile(*segment.source);
  return file != nullptr &&
         file->prepareIfCold(segment.start + chunk.offset + chunk.storedSize / 2);
}

bool hasRemoteBase(const Section& section) {
  const auto& bases = Access::segment(section)->bases;
  return bases && bases->isRemote();
}

// Whether `isCold` holds for any of a few items, which are spread evenly.
bool sampleFinds(auto items, const auto& isCold) {
  bool found = false;
  for (std::size_t i = 0; i < kColdSamples && !items.empty(); ++i) {
    found |= isCold(items[items.size() * (2 * i + 1) / (2 * kColdSamples)]);
  }
  return found;
}

// Cuts requests into pieces, and shares those among threads, a window at a time.
class Pass {
 public:
  using Work = void (*)(std::span<const Piece>, PieceLoader&);

  Pass(const ReaderOptions& options, Work work) : options_(options), work_(work) {}

  void run(const WantedList& requests) {
    const std::vector<std::size_t> order = survey(requests);
    Progress progress(total_);
    for (std::size_t i = 0; i < requests.size; ++i) {
      const auto [section, out, offset] = requests.at(order.empty() ? i : order[i]);
      addPieces(section, offset, out, pieces_);
      if (pieces_.size() >= (isRemote_ ? kRemoteWindow : kWindow)) runWindow(progress);
    }
    runWindow(progress);
  }

 private:
  // Refuses a bad range before any byte is read. Gives the requests in file order, or nothing if
  // they already are.
  std::vector<std::size_t> survey(const WantedList& requests) {
    const auto placeOf = [](const Wanted& wanted) {
      const Segment& segment = *Access::segment(wanted.section);
      return std::tuple(segment.position, segment.source.get(),
                        segment.index.entry(Access::number(wanted.section)).firstChunk,
                        wanted.offset);
    };
    decltype(placeOf(requests.at(0))) last{};
    bool isSorted = true;
    for (std::size_t i = 0; i < requests.size; ++i) {
      const Wanted wanted = requests.at(i);
      checkRange(wanted.section, wanted.offset, wanted.out.size());
      isRemote_ = isRemote_ || isRemote(wanted.section);
      hasRemoteBase_ = hasRemoteBase_ || hasRemoteBase(wanted.section);
      total_ += wanted.out.size();
      const auto place = placeOf(wanted);
      isSorted = std::exchange(last, place) <= place && isSorted;
    }
    std::vector<std::size_t> order(isSorted ? 0 : requests.size);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {}, [&](std::size_t i) { return placeOf(requests.at(i)); });
    return order;
  }

  void runWindow(Progress& progress) {
    sortInFileOrder(pieces_);
    const std::span<const Piece> pieces = pieces_;
    const std::size_t total = decodedSizeOf(pieces);
    const auto isCold = [](const Piece& one) { return prepareIfCold(*one.segment, *one.chunk); };
    const bool waits =
        isRemote_ || hasRemoteBase_ || (total >= kSmallestColdLoad && sampleFinds(pieces, isCold));
    const unsigned threads = total >= 2 * kChunkSize ? loadThreads(options_, waits) : 1;
    const std::size_t smallest = isRemote_ ? kSmallestRemoteTask : kChunkSize;
    std::vector<std::span<const Piece>> tasks;
    for (std::size_t left = total, begin = 0; left != 0; begin += tasks.back().size()) {
      const std::size_t size = std::clamp(left / threads / 2, smallest, kLargestTask);
      tasks.push_back(pieces.subspan(begin, endOfRun(pieces, begin, size) - begin));
      left -= decodedSizeOf(tasks.back());
    }

    if (loaders_.size() < threads) loaders_.resize(threads);
    parallelFor(tasks.size(), threads, [&](std::size_t task, unsigned worker) {
      work_(tasks[task], loaders_[worker]);
      std::size_t delivered = 0;
      for (const Piece& piece : tasks[task]) delivered += piece.out.size();
      progress.advance(delivered);
    });
    progress.report();
    pieces_.clear();
  }

  const ReaderOptions& options_;
  Work work_;
  std::uint64_t total_ = 0;
  bool isRemote_ = false;
  bool hasRemoteBase_ = false;
  std::vector<Piece> pieces_;
  std::vector<PieceLoader> loaders_;
};

}  // namespace

unsigned loadThreads(const ReaderOptions& options, bool waits) noexcept {
  const unsigned threads = os::resolveThreads(options.threads);
  const bool wantsMore = (waits || options.directIo) && options.threads == 0;
  return wantsMore ? std::max(threads, kSlowReadsInFlight) : threads;
}

bool isRemote(const Section& section) { return Access::segment(section)->source->isRemote(); }

bool readsWait(std::span<const Section> sections) {
  if (std::ranges::any_of(sections, isRemote) || std::ranges::any_of(sections, hasRemoteBase))
    return true;
  std::uint64_t size = 0;
  for (const Section& section : sections) size += std::min(section.size(), kSmallestColdLoad);
  return size >= kSmallestColdLoad && sampleFinds(sections, [](const Section& section) {
           const Segment& segment = *Access::segment(section);
           const std::span<const Chunk> chunks = segment.index.chunksOf(Access::number(section));
           return !chunks.empty() && prepareIfCold(segment, chunks[chunks.size() / 2]);
         });
}

void loadInto(const WantedList& requests, const ReaderOptions& options) {
  Pass(options, [](std::span<const Piece> pieces, PieceLoader& loader) {
    loader.load(pieces);
  }).run(requests);
}

void loadInto(std::span<const LoadRequest> requests, const ReaderOptions& options) {
  const auto at = [&](std::size_t i) {
    return Wanted{requests[i].section, requests[i].out, requests[i].offset};
  };
  loadInto(WantedList{requests.size(), at}, options);
}

void checkMapped(const WantedList& mapped, const ReaderOptions& options) {
  Pass(options, [](std::span<const Piece> pieces, PieceLoader& /*loader*/) {
    checkInPlace(pieces);
  }).run(mapped);
}

}  // namespace poppack::detail
