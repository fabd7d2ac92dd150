#include "container/stream/prechecked_source.hpp"

#include <algorithm>
#include <exception>
#include <map>

#include "container/read/chunk_check.hpp"
#include "container/read/loader.hpp"
#include "container/stream/file_parts.hpp"
#include "io/direct_source.hpp"
#include "io/file_source.hpp"
#include "io/input.hpp"
#include "support/access.hpp"
#include "support/call_context.hpp"
#include "support/parallel.hpp"

namespace poppack::detail {
namespace {

constexpr std::size_t kSmallestLocalRead = kMiB / 2;
constexpr std::size_t kSmallestRemoteRead = 4 * kMiB;
// A thread takes so much of the file in a row, so that the system can read ahead of it.
constexpr std::size_t kBytesInARow = 4 * kMiB;
// These three bound one batch, and so the memory and the time between reports of progress.
constexpr std::size_t kRowsPerThread = 16;
constexpr std::size_t kMostPartsInBatch = 1 << 16;
constexpr std::size_t kMostKeptInBatch = 8 * kMiB;

}  // namespace

class PrecheckedSource::Ahead {
 public:
  Ahead(const Source& source, Segments segments, const ReaderOptions& options)
      : source_(source), segments_(std::move(segments)), options_(options), lister_(segments_) {
    for (const auto& segment : segments_) {
      if (!segment->authenticate) continue;
      const std::span<const Entry> entries = segment->index.tables().entries;
      for (std::uint32_t i = 0; i < entries.size(); ++i) {
        if (!ownsPayload(entries[i].layout)) sharers_.emplace(&segment->index.payloadOwner(i), i);
      }
    }
  }

  // The first part that ends after `offset`, if there is one. The earlier ones are forgotten.
  const FilePart* partFrom(std::uint64_t offset) {
    while (next_ < parts_.size() || checkBatch()) {
      if (parts_[next_].end() > offset) return &parts_[next_];
      ++next_;
    }
    return nullptr;
  }

  const std::exception_ptr& failure() const noexcept { return failure_; }

 private:
  // Parts that follow each other in the file, and room for those that are not chunks.
  struct Row {
    std::size_t begin = 0;
    std::size_t end = 0;
    std::size_t size = 0;
    std::size_t keptFrom = 0;
    std::exception_ptr failure{};

    // An error waits, since the walk reads the parts that failed itself, and can then say where.
    bool passes(const auto& work) {
      const auto tried = [&] {
        work();
        return true;
      };
      return tolerating(tried, [&](const Error&) {
        if (!failure) failure = std::current_exception();
        return false;
      });
    }
  };
  struct Worker {
    explicit Worker(KeptChunks& kept) : decoder(kept) {}

    Scratch stored;
    Scratch decoded;
    Buffer bounce;
    DeltaDecoder decoder;
  };

  bool checkBatch() {
    const std::size_t kept = planBatch();
    const MutableBytes room = kept_.get(kept);
    std::size_t size = 0;
    for (const Row& row : rows_) size += row.size;
    const unsigned threads = size >= 2 * kChunkSize ? threads_ : 1;
    addWorkers(workers_, threads, relatives_);
    parallelFor(rows_.size(), threads, [&](std::size_t row, unsigned worker) {
      checkRow(rows_[row], room.subspan(rows_[row].keptFrom), workers_[worker]);
    });
    for (const Row& row : rows_) failure_ = failure_ ? failure_ : row.failure;
    return !parts_.empty();
  }

  // Gives the room that the parts need which are not chunks.
  std::size_t planBatch() {
    parts_.clear();
    rows_.clear();
    next_ = 0;
    std::size_t kept = 0;
    while (parts_.size() < kMostPartsInBatch && kept < kMostKeptInBatch) {
      const bool isRowFull = rows_.empty() || rows_.back().size >= kBytesInARow;
      if (isRowFull && rows_.size() >= threads_ * kRowsPerThread) break;
      const std::optional<FilePart> part = lister_.next();
      if (!part) break;
      if (parts_.empty()) chooseThreads(*part);
      parts_.push_back(*part);
      if (part->bytes != nullptr) continue;
      const std::size_t place = parts_.size() - 1;
      if (isRowFull || rows_.back().end != place) rows_.push_back({place, place, 0, kept});
      ++rows_.back().end;
      rows_.back().size += part->size;
      if (part->chunk == nullptr) kept += part->size;
    }
    return kept;
  }

  void chooseThreads(const FilePart& first) {
    const FileSource* file = Access::asFile(source_);
    const std::uint64_t ahead = first.offset + 4 * kBytesInARow;
    const bool isCold = file != nullptr && ahead < file->size() && file->prepareIfCold(ahead);
    threads_ = loadThreads({.threads = options_.threads}, isCold || source_.isRemote());
  }

  void checkRow(Row& row, MutableBytes keep, Worker& worker) {
    const DirectReadScope direct(worker.bounce);
    const std::size_t smallest = source_.isRemote() ? kSmallestRemoteRead : kSmallestLocalRead;
    for (auto left = std::span(parts_).subspan(row.begin, row.end - row.begin); !left.empty();) {
      std::size_t count = 0;
      std::size_t size = 0;
      while (count < left.size() && size < smallest) size += left[count++].size;
      MutableBytes bytes = worker.stored.get(size);
      throwIfStopped();
      if (!row.passes([&] { readAt(source_, left.front().offset, bytes); })) return;
      for (FilePart& part : takeFront(left, count)) {
        const Bytes own = takeFront(bytes, part.size);
        if (part.chunk == nullptr) {
          part.bytes = keep.data();
          copyBytes(own, takeFront(keep, own.size()).data());
          continue;
        }
        row.passes([&] { check(part, own, worker); });
      }
    }
  }

  void check(FilePart& part, Bytes stored, Worker& worker) const {
    const auto naming = [&](std::uint32_t section, const auto& work) {
      withContext([&] { return contextOf(sectionAt(*part.segment, section)); }, work);
    };
    const Chunk& chunk = *part.chunk;
    const ChunkPlace place{part.number, part.offset};
    Bytes decoded = stored;
    naming(part.section, [&] {
      checkDecodable(part.entry().filter, chunk.codec, (*part.segment)->footer.features);
      checkChunk(place, hash128(stored), chunk);
      if (chunk.codec == Codec::Raw) return;
      const MutableBytes room = worker.decoded.get(part.decodedSize());
      decodeChunk(place, worker.decoder,
                  storedChunkOf(**part.segment, chunk, part.entry().filter, stored), room);
      decoded = room;
    });
    part.decodedHash = chunk.codec == Codec::Raw ? chunk.hash.value() : hash128(decoded);

    const ChunkCheck& authenticate = (*part.segment)->authenticate;
    if (!authenticate) return;
    naming(part.section, [&] { authenticate(part.section, part.number, decoded); });
    // Sections that share a stored chunk were each signed with their own.
    const auto [first, last] = sharers_.equal_range(&part.entry());
    for (auto sharer = first; sharer != last; ++sharer) {
      naming(sharer->second, [&] { authenticate(sharer->second, part.number, decoded); });
    }
  }

  const Source& source_;
  Segments segments_;
  const ReaderOptions& options_;
  PartLister lister_;
  std::multimap<const Entry*, std::uint32_t> sharers_;  // By the owner of their payload.
  unsigned threads_ = 1;
  KeptChunks relatives_;
  std::vector<Worker> workers_;
  std::vector<FilePart> parts_;
  std::size_t next_ = 0;
  std::vector<Row> rows_;
  Scratch kept_;
  std::exception_ptr failure_;
};

PrecheckedSource::PrecheckedSource(std::shared_ptr<const Source> source, Segments segments,
                                   const ReaderOptions& options)
    : source_(std::move(source)),
      ahead_(std::make_unique<Ahead>(*source_, std::move(segments), options)) {}

PrecheckedSource::~PrecheckedSource() = default;

void PrecheckedSource::read(std::span<const ReadRequest> requests) const {
  for (auto [offset, out] : requests) {
    while (!out.empty()) {
      const FilePart* part = ahead_->partFrom(offset);
      const bool isInside = part != nullptr && part->offset <= offset;
      const std::uint64_t end = part == nullptr ? size() : isInside ? part->end() : part->offset;
      const MutableBytes some = takeFront(out, std::min<std::uint64_t>(out.size(), end - offset));
      if (isInside && part->bytes != nullptr) {
        copyBytes({part->bytes + (offset - part->offset), some.size()}, some.data());
      } else {
        readAt(*source_, offset, some);
      }
      offset += some.size();
    }
  }
}

std::optional<PrecheckedSource::ChunkHashes> PrecheckedSource::hashesOf(std::uint64_t offset,
                                                                        const WalkedChunk& chunk,
                                                                        Filter filter) const {
  const FilePart* part = ahead_->partFrom(offset);
  if (part == nullptr || !part->decodedHash || part->offset != offset ||
      part->size != chunk.chunk.storedSize || part->chunk->codec != chunk.chunk.codec ||
      (chunk.chunk.codec == Codec::Parent && part->chunk->distance != chunk.chunk.distance) ||
      part->decodedSize() != chunk.decodedSize || part->entry().filter != filter) {
    return std::nullopt;
  }
  return ChunkHashes{part->chunk->hash.value(), *part->decodedHash};
}

void PrecheckedSource::requireAllPassed() const {
  ahead_->partFrom(size());
  if (ahead_->failure()) std::rethrow_exception(ahead_->failure());
}

}  // namespace poppack::detail
