#include "container/loader.hpp"

#include <algorithm>
#include <atomic>

#include "base/access.hpp"
#include "base/fail.hpp"
#include "base/hashing.hpp"
#include "base/parallel.hpp"
#include "container/chunk_check.hpp"
#include "container/segment.hpp"
#include "io/input.hpp"

namespace poppack::detail {
namespace {

// Threads that meet on a huge page both clear it, so tasks are large until the work runs low.
constexpr std::size_t kLargestTask = 32 * kMiB;
constexpr std::size_t kCheckTask = 4 * kMiB;

// The part of one chunk that one request wants.
struct Piece {
  const Section* section;
  const Segment* segment;
  const Chunk* chunk;
  std::uint32_t number;  // Of the chunk, in its payload.
  std::uint32_t decodedSize;
  std::uint32_t skipped;  // Decoded bytes before `out`.
  MutableBytes out;

  std::uint64_t fileOffset() const { return segment->start + chunk->offset; }
  bool isWhole() const { return out.size() == decodedSize; }
  bool landsInPlace() const { return isWhole() && chunk->codec == Codec::Raw; }
};

// Requests that want parts of one chunk are neighbours, and only the first of them reads it.
bool readsItsChunk(std::span<const Piece> pieces, std::size_t i) {
  return i == 0 || pieces[i].chunk != pieces[i - 1].chunk;
}

std::size_t decodedSizeOf(std::span<const Piece> pieces) {
  std::size_t size = 0;
  for (std::size_t i = 0; i < pieces.size(); ++i) {
    if (readsItsChunk(pieces, i)) size += pieces[i].decodedSize;
  }
  return size;
}

// The end of the longest run from `begin` that has one source and about `size` decoded bytes.
std::size_t endOfRun(std::span<const Piece> pieces, std::size_t begin, std::size_t size) {
  std::size_t end = begin;
  for (std::size_t taken = 0; end < pieces.size(); ++end) {
    if (!readsItsChunk(pieces, end)) continue;
    if (taken >= size || pieces[end].segment->source != pieces[begin].segment->source) break;
    taken += pieces[end].decodedSize;
  }
  return end;
}

// One thread's working memory.
class Worker {
 public:
  void load(std::span<const Piece> pieces) {
    for (std::size_t begin = 0, end = 0; begin < pieces.size(); begin = end) {
      end = endOfRun(pieces, begin, kChunkSize);
      loadBatch(pieces.subspan(begin, end - begin));
    }
  }

 private:
  void loadBatch(std::span<const Piece> batch) {
    read(batch);
    auto stored = reads_.begin();
    Bytes decoded;
    for (std::size_t i = 0; i < batch.size(); ++i) {
      const Piece& piece = batch[i];
      if (readsItsChunk(batch, i)) {
        decoded = withContext([&] { return contextOf(*piece.section); },
                              [&] { return decode(piece, stored++->out); });
      }
      if (decoded.data() == piece.out.data()) continue;
      copyBytes(decoded.subspan(piece.skipped, piece.out.size()), piece.out.data());
    }
  }

  void read(std::span<const Piece> batch) {
    // Nothing is stored larger than it decodes, and pages that are never touched cost nothing.
    const bool needsRoom = !std::ranges::all_of(batch, &Piece::landsInPlace);
    MutableBytes room = stored_.get(needsRoom ? decodedSizeOf(batch) : 0);
    reads_.clear();
    for (std::size_t i = 0; i < batch.size(); ++i) {
      if (!readsItsChunk(batch, i)) continue;
      const Piece& piece = batch[i];
      const std::size_t size = piece.chunk->storedSize;
      reads_.push_back({piece.fileOffset(), piece.landsInPlace() ? piece.out : take(room, size)});
    }
    const auto context = [&] {
      return contextOf(*batch.front().section) +
             (batch.back().section != batch.front().section ? ", or one just after it" : "");
    };
    withContext(context, [&] { batch.front().segment->source->read(reads_); });
  }

  static MutableBytes take(MutableBytes& room, std::size_t size) {
    return std::exchange(room, room.subspan(size)).first(size);
  }

  // The whole chunk, checked: in the piece's own destination where it can be.
  Bytes decode(const Piece& piece, Bytes stored) {
    const ChunkPlace place{piece.number, piece.fileOffset()};
    if (!piece.segment->options->skipPayloadVerification) {
      checkChunk(place, hash128(stored), *piece.chunk);
    }
    if (piece.chunk->codec == Codec::Raw) return stored;
    const MutableBytes to = piece.isWhole() ? piece.out : decoded_.get(piece.decodedSize);
    decodeChunk(place, decoder_, {piece.chunk->codec, stored}, to);
    return to;
  }

  std::vector<ReadRequest> reads_;
  Scratch stored_;
  Scratch decoded_;
  ChunkDecoder decoder_;
};

void addPieces(const LoadRequest& request, std::vector<Piece>& pieces) {
  const Section& section = request.section;
  checkRange(section, request.offset, request.out.size());
  const Segment& segment = *Access::segment(section);
  const std::span<const Chunk> chunks = segment.index.chunksOf(Access::number(section));
  const Filter filter = segment.index.payloadOwner(Access::number(section)).filter;
  for (std::size_t done = 0; done < request.out.size();) {
    const auto number = static_cast<std::uint32_t>((request.offset + done) / kChunkSize);
    const auto skipped = static_cast<std::uint32_t>((request.offset + done) % kChunkSize);
    const auto decodedSize = static_cast<std::uint32_t>(decodedChunkSize(section.size(), number));
    const std::size_t size =
        std::min<std::size_t>(decodedSize - skipped, request.out.size() - done);
    withContext([&] { return contextOf(section); },
                [&] { checkDecodable(filter, chunks[number].codec); });
    pieces.push_back({&section, &segment, &chunks[number], number, decodedSize, skipped,
                      request.out.subspan(done, size)});
    done += size;
  }
}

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

void checkRange(const Section& section, std::uint64_t offset, std::uint64_t size) {
  if (fitsWithin(offset, size, section.size())) return;
  failAt(section, ErrorCode::InvalidArgument,
         concat(size, " bytes from offset ", offset, " go past its end, at ", section.size()));
}

void loadInto(std::span<const LoadRequest> requests, const ReaderOptions& options) {
  std::vector<Piece> pieces;
  pieces.reserve(requests.size());
  for (const LoadRequest& request : requests) addPieces(request, pieces);
  const auto place = [](const Piece& piece) {
    return std::tuple(piece.segment->position, piece.segment->source.get(), piece.fileOffset());
  };
  if (!std::ranges::is_sorted(pieces, {}, place)) std::ranges::sort(pieces, {}, place);

  const std::size_t total = decodedSizeOf(pieces);
  const unsigned threads = total >= 2 * kChunkSize ? resolveThreads(options.threads) : 1;
  std::vector<std::size_t> bounds{0};
  for (std::size_t left = total; left != 0;) {
    const std::size_t begin = bounds.back();
    bounds.push_back(
        endOfRun(pieces, begin, std::clamp(left / threads / 2, kChunkSize, kLargestTask)));
    left -= decodedSizeOf(std::span(pieces).subspan(begin, bounds.back() - begin));
  }

  std::vector<Worker> workers(threads);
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
    const std::size_t end = std::min(bytes.size(), (task + 1) * kCheckTask);
    for (std::size_t at = task * kCheckTask; at < end; at += kChunkSize) {
      const std::uint64_t number = firstChunk + at / kChunkSize;
      const Chunk& chunk = chunks[number];
      const Hash found = hash128(bytes.subspan(at, chunk.storedSize));
      withContext([&] { return contextOf(section); },
                  [&] {
                    checkChunk({number, segment.start + chunk.offset}, found, chunk);
                  });
    }
    progress.add(end - task * kCheckTask, worker);
  };
  parallelFor(tasks, tasks > 1 ? resolveThreads(segment.options->threads) : 1, checkTask);
  progress.report();
}

}  // namespace poppack::detail
