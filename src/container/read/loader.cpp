#include "container/read/loader.hpp"

#include <algorithm>
#include <numeric>
#include <optional>

#include "container/read/chain_plan.hpp"
#include "container/read/pieces.hpp"
#include "io/direct_source.hpp"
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
// A load decodes parents just before their descendants, and so keeps few.
constexpr std::size_t kKeptForEachThread = 8 * kMiB;

bool prepareIfCold(const Segment& segment, const Chunk& chunk) {
  // An encrypted chunk lies only a little further on.
  const Source& stored =
      segment.isEncrypted() ? *Access::ciphertext(*segment.source) : *segment.source;
  const FileSource* file = segment.options->directIo ? nullptr : Access::asFile(stored);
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

  Pass(const ReaderOptions& options, Work work, KeptChunks* kept = nullptr)
      : options_(options), work_(work), kept_(kept) {}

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
    if (kept_ == nullptr) {
      const std::size_t shares = pieces_.size() > 1 ? os::resolveThreads(options_.threads) + 2 : 0;
      kept_ = &ownKept_.emplace(shares * kKeptForEachThread);
    }
    kept_->dropStored();  // A call that failed may have left the bytes that it failed on.
    for (std::span<Piece> left = pieces_; !left.empty(); kept_->dropStored()) {
      runPieces(takeFront(left, prepareChains(left, *kept_, options_)), progress);
    }
    progress.report();
    pieces_.clear();
  }

  void runPieces(std::span<const Piece> pieces, Progress& progress) {
    const std::size_t total = decodedSizeOf(pieces);
    const auto isCold = [](const Piece& one) { return prepareIfCold(*one.segment, *one.chunk); };
    const bool waits =
        isRemote_ || hasRemoteBase_ || (total >= kSmallestColdLoad && sampleFinds(pieces, isCold));
    const unsigned threads = total >= 2 * kChunkSize ? loadThreads(options_, waits) : 1;
    std::vector<std::span<const Piece>> tasks;
    for (std::size_t left = total, begin = 0; left != 0; begin += tasks.back().size()) {
      const std::size_t size =
          isRemote_ ? remoteTaskSize(total, threads)
                    : std::clamp<std::size_t>(left / threads / 2, kChunkSize, kLargestTask);
      tasks.push_back(pieces.subspan(begin, endOfRun(pieces, begin, size) - begin));
      left -= decodedSizeOf(tasks.back());
    }

    addWorkers(loaders_, threads, *kept_);
    parallelFor(tasks.size(), threads, [&](std::size_t task, unsigned worker) {
      work_(tasks[task], loaders_[worker]);
      std::size_t delivered = 0;
      for (const Piece& piece : tasks[task]) delivered += piece.out.size();
      progress.advance(delivered);
    });
  }

  const ReaderOptions& options_;
  Work work_;
  KeptChunks* kept_;
  std::optional<KeptChunks> ownKept_;
  std::uint64_t total_ = 0;
  bool isRemote_ = false;
  bool hasRemoteBase_ = false;
  std::vector<Piece> pieces_;
  std::vector<PieceLoader> loaders_;
};

void loadPieces(std::span<const Piece> pieces, PieceLoader& loader) { loader.load(pieces); }

}  // namespace

unsigned loadThreads(const ReaderOptions& options, bool waits) noexcept {
  const unsigned threads = os::resolveThreads(options.threads);
  const bool wantsMore = (waits || options.directIo) && options.threads == 0;
  return wantsMore ? std::max(threads, kSlowReadsInFlight) : threads;
}

std::size_t remoteTaskSize(std::uint64_t total, unsigned threads) noexcept {
  const std::uint64_t rounds =
      (std::max<std::uint64_t>(total, 1) - 1) / (threads * kRemoteBatch) + 1;
  // A task has whole chunks, and so may fall short by one.
  return std::clamp<std::uint64_t>(total / (rounds * threads) + kChunkSize, kSmallestRemoteTask,
                                   kRemoteBatch);
}

bool isRemote(const Section& section) { return Access::segment(section)->source->isRemote(); }

bool readsWait(std::span<const Section> sections) {
  if (std::ranges::any_of(sections, isRemote) || std::ranges::any_of(sections, hasRemoteBase))
    return true;
  std::uint64_t size = 0;
  for (const Section& section : sections)
    size += std::min<std::uint64_t>(section.size(), kSmallestColdLoad);
  return size >= kSmallestColdLoad && sampleFinds(sections, [](const Section& section) {
           const Segment& segment = *Access::segment(section);
           const std::span<const Chunk> chunks = segment.index.chunksOf(Access::number(section));
           return !chunks.empty() && prepareIfCold(segment, chunks[chunks.size() / 2]);
         });
}

void loadInto(const WantedList& requests, const ReaderOptions& options) {
  Pass(options, loadPieces).run(requests);
}

void loadInto(std::span<const LoadRequest> requests, const ReaderOptions& options) {
  const auto at = [&](std::size_t i) {
    return Wanted{requests[i].section, requests[i].out, requests[i].offset};
  };
  loadInto(WantedList{requests.size(), at}, options);
}

void loadInto(const Wanted& wanted, KeptChunks& kept) {
  Pass(*Access::segment(wanted.section)->options, loadPieces, &kept)
      .run({1, [&](std::size_t /*i*/) { return wanted; }});
}

void readInParallel(const Source& source, std::span<const ReadRequest> requests,
                    const ReaderOptions& options) {
  std::vector<std::span<const ReadRequest>> fetches;
  while (!requests.empty()) {
    std::size_t count = 0;
    for (std::size_t size = 0; count < requests.size() && size < kSmallestRemoteTask;) {
      size += requests[count++].out.size();
    }
    fetches.push_back(takeFront(requests, count));
  }
  std::vector<Buffer> bounces(fetches.size() > 1 ? loadThreads(options, source.isRemote()) : 1);
  parallelFor(fetches.size(), static_cast<unsigned>(bounces.size()),
              [&](std::size_t i, unsigned worker) {
                const DirectReadScope direct(bounces[worker]);
                source.read(fetches[i]);
              });
}

void checkMapped(const WantedList& mapped, const ReaderOptions& options) {
  Pass(options, [](std::span<const Piece> pieces, PieceLoader& /*loader*/) {
    checkInPlace(pieces);
  }).run(mapped);
}

}  // namespace poppack::detail
