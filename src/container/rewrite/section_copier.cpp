#include "container/rewrite/section_copier.hpp"

#include <list>
#include <map>
#include <mutex>
#include <set>
#include <unordered_map>

#include "base/access.hpp"
#include "base/fail.hpp"
#include "container/read/builds.hpp"
#include "container/read/loader.hpp"
#include "container/read/pieces.hpp"
#include "container/read/segment.hpp"
#include "container/read_ahead.hpp"
#include "container/write/writer_core.hpp"
#include "exec/parallel.hpp"
#include "io/built_in_sink.hpp"
#include "io/byte_stream.hpp"
#include "io/output.hpp"
#include "io/range_source.hpp"

namespace poppack::detail {
namespace {

// Reads sections for a copy, whose threads ask for one chunk at a time and nearly in order. From a
// server it fetches what comes next too. It reports no progress, as the writer does.
class ChunkReader {
 public:
  explicit ChunkReader(std::span<const Section> sections)
      : sections_(sections), readAhead_(loadWindow, kRemoteReadAhead, kRemoteReadAhead) {
    for (const Section& section : sections) {
      places_.push_back(isRemote(section) ? readAhead_.add(section) : kLocal);
    }
  }

  // Fills `out` with the chunk at `offset` in the payload of sections[index].
  void readChunk(std::size_t index, std::uint64_t offset, MutableBytes out) {
    if (out.empty()) return;
    if (places_[index] != kLocal && copyFromWindow(places_[index], offset, out)) return;
    std::vector<Piece> pieces;
    addPieces(sections_[index], offset, out, pieces);
    std::list<PieceLoader> loader = takeLoader();
    loader.front().load(pieces);
    const std::lock_guard lock(loadersMutex_);
    idleLoaders_.splice(idleLoaders_.begin(), loader);
  }

 private:
  static constexpr std::size_t kLocal = SIZE_MAX;

  static void loadWindow(std::span<const LoadRequest> requests) {
    loadInto(requests, {.threads = Access::segment(requests.front().section)->options->threads});
  }

  // A list of one. Loaders are used again for their memory, and for the parts of bases in it.
  std::list<PieceLoader> takeLoader() {
    std::list<PieceLoader> one;
    const std::lock_guard lock(loadersMutex_);
    if (idleLoaders_.empty()) idleLoaders_.emplace_back();
    one.splice(one.begin(), idleLoaders_, idleLoaders_.begin());
    return one;
  }

  bool copyFromWindow(std::size_t place, std::uint64_t offset, MutableBytes out) {
    const std::unique_lock lock = lockHeedingStop(mutex_);
    if (failure_) std::rethrow_exception(failure_);
    if (readAhead_.hasPassed(place, offset)) return false;
    try {
      const LoadRequest& held = readAhead_.hold(place, offset, offset + out.size());
      copyBytes(held.out.subspan(offset - held.offset, out.size()), out.data());
      return true;
    } catch (...) {
      failure_ = std::current_exception();
      throw;
    }
  }

  std::span<const Section> sections_;
  std::vector<std::size_t> places_;  // In readAhead_.
  std::mutex loadersMutex_;
  std::list<PieceLoader> idleLoaders_;
  std::timed_mutex mutex_;  // For the rest.
  ReadAhead readAhead_;
  std::exception_ptr failure_;  // Else each waiting thread would try again, in turn.
};

// Equal digests make this all but certain. But xxHash can be made to collide.
// `kept` is the payload of `earlier`, or empty if that has to be read again.
bool samePayload(const Section& earlier, Bytes kept, const Section& section, const Fetch& fetch) {
  if (earlier.size() != section.size()) return false;
  ChunkReader again({&earlier, 1});
  Scratch first;
  Scratch second;
  for (std::uint64_t chunk = 0; chunk < chunkCount(section.size()); ++chunk) {
    const std::size_t size = decodedChunkSize(section.size(), chunk);
    if (kept.empty()) again.readChunk(0, chunk * kChunkSize, first.get(size));
    fetch(chunk * kChunkSize, second.get(size));
    if (!equalBytes(kept.empty() ? Bytes(first.get(size)) : kept, second.get(size))) return false;
  }
  return true;
}

using Tie = std::pair<const Segment*, std::uint32_t>;

Tie tieOf(const Section& section) {
  const Segment& from = *Access::segment(section);
  const Entry& entry = from.index.entry(Access::number(section));
  return {&from, entry.layout == Layout::Alias ? entry.original : Access::number(section)};
}

// Of sections that are tied together, the first to be copied stands for the rest.
std::vector<Section> firstOfEachTie(const std::vector<Section>& sections) {
  std::set<Tie> seen;
  std::vector<Section> firsts;
  for (const Section& section : sections) {
    if (seen.insert(tieOf(section)).second) firsts.push_back(section);
  }
  return firsts;
}

// Copies sections into the writer's current segment.
class Copier {
 public:
  Copier(WriterCore& out, const RewriteOptions& options) : out_(out), options_(options) {}

  void copyAll(const std::vector<Section>& sections) {
    const std::vector<Section> firsts = firstOfEachTie(sections);
    ChunkReader payloads(firsts);
    for (const Section& section : firsts) {
      if (options_.deduplicate && isRemote(section)) ++remoteCopies_[section.digest()];
    }
    for (const Section& section : sections) {
      // Only the first of a tie is fetched, and its place in `firsts` is the number of ties so far.
      copy(section, [&, first = ties_.size()](std::uint64_t offset, MutableBytes to) {
        payloads.readChunk(first, offset, to);
      });
    }
  }

 private:
  struct Stored {
    Section section;
    SectionId id;
    std::uint32_t alignment;
    Buffer kept;
  };

  void copy(const Section& section, const Fetch& fetch) {
    const Entry& entry = Access::segment(section)->index.entry(Access::number(section));
    out_.inheritHashes([&section](const SectionInfo&) { return listedHashOf(section); });
    const SectionOptions storage{
        .alignment = std::max(options_.writer.alignment, 1U << entry.alignmentLog2),
        .size = section.size()};

    const Tie tie = tieOf(section);
    if (const auto tied = ties_.find(tie); tied != ties_.end()) {
      out_.addReference(section, Layout::Alias, tied->second, storage);
      reportSkipped(section);
    } else {
      ties_.emplace(tie, store(section, storage, fetch));
    }
  }

  SectionId store(const Section& section, const SectionOptions& storage, const Fetch& fetch) {
    const auto twin = stored_.find(section.digest());
    if (twin != stored_.end() && twin->second.alignment >= storage.alignment &&
        samePayload(twin->second.section, twin->second.kept, section, fetch)) {
      reportSkipped(section);
      return out_.addReference(section, Layout::Duplicate, twin->second.id, storage);
    }
    Buffer kept = keepIfRepeated(section, fetch);
    const SectionId id = out_.begin(section, storage, section.digest());
    if (kept.empty()) {
      out_.write(section.size(), fetch);
    } else {
      out_.write(kept, /*last=*/true);
    }
    out_.end();
    if (options_.deduplicate && section.size() != 0) {
      stored_.insert_or_assign(section.digest(),
                               Stored{section, id, *storage.alignment, std::move(kept)});
    }
    return id;
  }

  // Otherwise comparing each later copy of a small payload would cost a request of its own.
  Buffer keepIfRepeated(const Section& section, const Fetch& fetch) {
    const auto copies = remoteCopies_.find(section.digest());
    if (copies == remoteCopies_.end() || copies->second < 2 ||
        section.size() > std::min(kChunkSize, roomToKeep_)) {
      return {};
    }
    roomToKeep_ -= section.size();
    Buffer payload(section.size());
    fetch(0, payload);
    return payload;
  }

  void reportSkipped(const Section& section) const {
    if (options_.writer.onProgress) options_.writer.onProgress(section.size());
  }

  WriterCore& out_;
  const RewriteOptions& options_;
  std::map<Tie, SectionId> ties_;
  std::unordered_map<Hash, Stored> stored_;
  std::unordered_map<Hash, std::size_t> remoteCopies_;  // How many sections have each digest.
  std::uint64_t roomToKeep_ = kRemoteReadAhead;
};

std::uint64_t payloadSizeOf(std::span<const SegmentPlan> plans) {
  std::uint64_t size = 0;
  for (const SegmentPlan& plan : plans) {
    for (const Section& section : plan.sections) size += section.size();
  }
  return size;
}

}  // namespace

SegmentPlan planLike(const Segment& segment) {
  return {segment.index.attributes(), segment.footer.appended != 0, segment.footer.isIncomplete()};
}

bool isSignedAnew(const Section& section, const WriterOptions& options) {
  return options.signingKey && Access::segment(section)->holdsSignatures() &&
         section.name() == options.signingKey.id();
}

std::shared_ptr<Sink> openRewriteSink(const Output& out, const Sources& inputs,
                                      const WriterOptions& options) {
  std::shared_ptr<Sink> sink = openSink(out, options.sync, options.atomic);
  BuiltInSink* builtIn = Access::asBuiltIn(*sink);
  for (const auto& input : inputs) {
    const FileSource* file = Access::asFile(wholeOf(*input));
    if (builtIn == nullptr || file == nullptr) continue;
    withContext(sink->name(), [&] { builtIn->protectInput(*file, options.lockTimeout); });
  }
  return sink;
}

void writeCopies(std::vector<SegmentPlan> plans, const std::shared_ptr<Sink>& sink,
                 RewriteOptions options) {
  for (SegmentPlan& plan : plans) {
    for (const auto& [key, value] : options.writer.attributes) plan.attributes[key] = value;
  }
  CallProgress progress(payloadSizeOf(plans), options.writer.onProgress);
  options.writer.onProgress = progress.callback();
  options.writer.attributes = plans.front().attributes;
  WriterCore core(sink, options.writer, {.isIncomplete = plans.front().isIncomplete});
  for (const SegmentPlan& plan : plans) {
    if (&plan != &plans.front())
      core.nextSegment(plan.attributes, plan.appended, plan.isIncomplete);
    Copier(core, options).copyAll(plan.sections);
  }
  core.close();
}

void requireVerification(const ReaderOptions& options) {
  if (options.skipPayloadVerification) {
    fail(ErrorCode::InvalidArgument, "payloads cannot be copied with skipPayloadVerification");
  }
}

}  // namespace poppack::detail
