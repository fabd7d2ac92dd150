#include "container/rewrite/salvage.hpp"

#include <map>

#include "container/read/builds.hpp"
#include "format/index_builder.hpp"
#include "format/record_walker.hpp"
#include "format/segment_rules.hpp"
#include "io/input.hpp"
#include "support/call_context.hpp"
#include "support/fail.hpp"
#include "support/hashing.hpp"

namespace poppack::detail {
namespace {

// Runs `work`, and gives the damage that stopped it, if any did.
std::optional<Error> attempt(const auto& work) {
  try {
    work();
    return std::nullopt;
  } catch (const Error& error) {
    if (!isDamage(error)) throw;
    return error;
  }
}

// What one segment's records say, as far as they can be followed.
struct Walk {
  struct Found {
    WalkedSection section;
    std::vector<WalkedChunk> chunks{};
    EndRecord end{};
  };

  View attributes;
  Header header;
  std::vector<Found> sections;
  std::uint64_t soundUpTo = 0;
  std::optional<SectionInfo> interrupted;
  std::optional<Error> fault;
  std::optional<std::uint64_t> segmentEnd;
};

class Salvager {
 public:
  Salvager(std::shared_ptr<const Source> source, std::shared_ptr<const ReaderOptions> options)
      : source_(std::move(source)), options_(std::move(options)) {}

  Salvage run() {
    collectFooters();
    for (std::uint64_t start = 0; start == 0 || start < source_->size();) {
      checkLimit(result_.segments.size() + 1, options_->limits.maxSegments,
                 "the number of segments", "maxSegments");
      start = salvageSegment(start);
    }
    return std::move(result_);
  }

 private:
  // From the back, as far as they go. One counts only if the way from offset 0 arrives at it.
  void collectFooters() {
    attempt([&] {
      for (std::uint64_t end = source_->size(); end != 0;) {
        const LocatedFooter found = readFooter(*source_, end);
        end = found.segmentStart;
        footers_.emplace(end, found);
      }
    });
  }

  // Gives the offset at which to go on.
  std::uint64_t salvageSegment(std::uint64_t start) {
    std::optional<std::uint64_t> end;
    if (const auto known = footers_.find(start); known != footers_.end()) {
      end = start + known->second.footer.segmentSize;
      if (useIndex(start, *end)) return *end;
    }
    const Walk walk = walkSegment(start);
    if (walk.segmentEnd && useIndex(start, *walk.segmentEnd)) return *walk.segmentEnd;
    if (!end && start == 0 && walk.fault && walk.fault->code() == ErrorCode::NotPoppack) {
      throw Error(*walk.fault);
    }
    useRecords(start, walk);
    if (!end) end = walk.segmentEnd.value_or(std::max<std::uint64_t>(source_->size(), 1));
    if (walk.fault) noteLoss(walk, *end);
    return *end;
  }

  bool useIndex(std::uint64_t start, std::uint64_t end) {
    return end <= source_->size() && !attempt([&] {
             const LocatedFooter found = readFooter(*source_, end);
             require(found.segmentStart == start, "the footer belongs to another segment");
             add(start, found.footer, readIndex(*source_, found, *options_));
           });
  }

  Walk walkSegment(std::uint64_t start) const {
    Walk walk;
    walk.soundUpTo = start;
    walk.fault = attempt([&] {
      RecordWalker walker(ByteStream::forSkipping(source_, start), options_->limits);
      walker.beginSegment();
      walk.attributes = walker.attributes();
      walk.header = walker.header();
      while (auto section = walker.beginSection()) {
        throwIfStopped();
        walk.interrupted = section->info;
        Walk::Found found{std::move(*section)};
        while (const auto next = walker.nextChunk()) {
          found.chunks.push_back(*next);
          walker.skipStored(next->chunk.storedSize);
        }
        found.end = walker.endRecord();
        walk.sections.push_back(std::move(found));
        walk.interrupted.reset();
        walk.soundUpTo = walker.position();
      }
      walk.segmentEnd = walker.segmentEnd();
    });
    return walk;
  }

  // Builds the index that was lost. A contiguous chunk gets the hash of whatever it holds now; the
  // section's digest will show whether that is right.
  void useRecords(std::uint64_t start, const Walk& walk) {
    if (walk.sections.empty() && walk.fault) return;
    const auto builder = std::make_shared<IndexBuilder>(walk.attributes, options_->limits);
    // Only the lost index held a hash that was carried over. Without a footer, assume an append.
    const auto footer = footers_.find(start);
    const bool appended = footer == footers_.end() || footer->second.footer.appended != 0;
    SegmentRules rules;
    Scratch scratch;
    for (const Walk::Found& found : walk.sections) {
      const SectionRecord& record = found.section.record;
      const SectionInfo& info = found.section.info;
      const bool inherits = appended && info.kind() == Kind::Executable;
      rules.admit(info, options_->limits, inherits ? inherited_.hashFor(info) : std::nullopt);
      builder->beginSection(record, found.section.offset, info);
      for (const WalkedChunk& walked : found.chunks) {
        Chunk chunk = walked.chunk;
        if (record.layout == Layout::Contiguous) {
          throwIfStopped();
          attempt([&] {
            const MutableBytes bytes = scratch.get(chunk.storedSize);
            readAt(*source_, start + chunk.offset, bytes);
            chunk.hash = StoredHash::of(hash128(bytes));
          });
        }
        builder->addChunk(chunk, walked.decodedSize);
      }
      builder->endSection(found.end);
    }
    // Without a footer, only the version can tell.
    const bool isIncomplete = footer != footers_.end() ? footer->second.footer.isIncomplete()
                                                       : walk.header.version == kIncompleteVersion;
    add(start,
        Footer{.version = walk.header.version,
               .flags = isIncomplete ? kIncompleteFlag : std::uint16_t{},
               .features = walk.header.features,
               .kinds = kindsOf(builder->entries())},
        Index(builder->finish(rules.programHashes(builder->entries())), View({}, builder),
              options_->limits));
  }

  void noteLoss(const Walk& walk, std::uint64_t end) {
    const bool cut = walk.fault->code() == ErrorCode::Truncated;
    result_.lost.push_back(fmt::format(
        "{}: {} from byte {}: {}", printable(source_->name()),
        walk.interrupted ? walk.interrupted->toString() + " and any later section" : "any section",
        walk.soundUpTo,
        cut ? fmt::format("the file ends at byte {}", source_->size())
            : fmt::format("{}, so nothing up to byte {} can be found", walk.fault->what(), end)));
  }

  void add(std::uint64_t start, const Footer& footer, Index index) {
    result_.segments.push_back(std::make_shared<const Segment>(
        Segment{source_, options_, start, footer, std::move(index), result_.segments.size()}));
    inherited_.addEarlier(result_.segments.back());
  }

  std::shared_ptr<const Source> source_;
  std::shared_ptr<const ReaderOptions> options_;
  std::map<std::uint64_t, LocatedFooter> footers_;  // By the start of their segment.
  InheritedHashes inherited_;
  Salvage result_;
};

}  // namespace

bool isDamage(const Error& error) noexcept {
  const ErrorCode code = error.code();
  return code == ErrorCode::Corrupt || code == ErrorCode::Truncated ||
         code == ErrorCode::NotPoppack;
}

Salvage salvageSegments(const std::shared_ptr<const Source>& source,
                        const std::shared_ptr<const ReaderOptions>& options) {
  return Salvager(source, options).run();
}

}  // namespace poppack::detail
