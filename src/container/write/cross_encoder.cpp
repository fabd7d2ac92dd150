#include "container/write/cross_encoder.hpp"

#include <algorithm>

#include "support/parallel.hpp"

namespace poppack::detail {
namespace {

// A parent doubles the bytes to search, and its matches are long, so a higher level pays.
constexpr int kDefaultCrossLevel = 9;
// From this level on, a quick trial of several parents costs little beside the compressing.
constexpr int kFirstLevelWithTrials = 16;
constexpr std::size_t kTrials = 6;
// How far before its round a root may start. The round's own bytes must fit the span too.
constexpr std::uint64_t kOldestRoot = kLongestChainSpan - 2 * CrossEncoder::kRoundSize;

bool savesAtLeast(Bytes stored, Bytes otherwise, std::size_t share) {
  return stored.size() < otherwise.size() - otherwise.size() / share;
}

}  // namespace

CrossEncoder::CrossEncoder(const SegmentEncoder& segment, KeptChunks& kept,
                           const WriterOptions& options, unsigned threads)
    : segment_(segment),
      kept_(kept),
      limits_(options.limits),
      level_(options.level.value_or(kDefaultCrossLevel)) {
  addWorkers(workers_, threads, kept);
}

void CrossEncoder::encode(std::span<Job> jobs, unsigned threads) {
  if (jobs.empty()) return;
  const IndexTables tables = segment_.index().tablesSoFar();
  if (jobs.front().round != round_) beginRound(jobs.front().round, tables.chunks);
  const DecodedAt decodedAt = [&](std::uint32_t number, Worker& worker) {
    if (number < jobs.front().number)
      return worker.parents.load({&tables, &limits_, nullptr, 0, number});
    return std::ranges::lower_bound(jobs, number, {}, &Job::number)->decoded;
  };
  for (Job& job : jobs) chooseParent(job, decodedAt, threads);
  parallelFor(jobs.size(), threads, [&](std::size_t i, unsigned worker) {
    Job& job = jobs[i];
    if (job.encoded.stored.empty()) {
      const std::uint32_t distance = job.encoded.distance;
      const View parent =
          distance == 0 ? View() : decodedAt(job.number - distance, workers_[worker]);
      job.encoded = compress(job, parent, workers_[worker]);
    }
    job.stored = job.encoded.codec == Codec::Raw ? job.decoded : alignedCopyOf(job.encoded.stored);
    job.encoded.stored = job.stored;
  });
}

void CrossEncoder::beginRound(std::uint32_t round, std::span<const Chunk> chunks) {
  round_ = round;
  for (const std::uint32_t number : inRound_) finder_.correct(number, chunks[number].distance);
  inRound_.clear();
  const std::span<const Chunk> earlier = chunks.first(round);
  const std::uint64_t oldest = earlier.back().offset - std::min(earlier.back().offset, kOldestRoot);
  const auto first = std::ranges::lower_bound(earlier, oldest, {}, &Chunk::offset);
  finder_.requireRootsFrom(static_cast<std::uint32_t>(first - earlier.begin()));
}

// Sets the distance. The stored bytes stay only if they can be copied.
void CrossEncoder::chooseParent(Job& job, const DecodedAt& decodedAt, unsigned threads) {
  EncodedChunk& chunk = job.encoded;
  if (job.original != nullptr && chunk.codec == Codec::Parent) {
    const auto parent = copies_.find(job.original - job.original->distance);
    if (parent != copies_.end() && finder_.mayFollow(job.number, parent->second)) {
      chunk.distance = static_cast<std::uint16_t>(job.number - parent->second);
    } else {
      chunk = {};
    }
  }
  const std::size_t wanted = level_ >= kFirstLevelWithTrials ? kTrials : 1;
  const std::vector<ParentFinder::Match> matches =
      chunk.stored.empty() ? finder_.find(job.number, job.sketch, wanted)
                           : std::vector<ParentFinder::Match>();
  if (!matches.empty()) {
    std::vector<std::size_t> sizes(matches.size());
    parallelFor(
        matches.size() > 1 ? matches.size() : 0, threads, [&](std::size_t i, unsigned worker) {
          const View parent = decodedAt(matches[i].parent, workers_[worker]);
          sizes[i] =
              workers_[worker].encoder.encodeAfter(parent, job.decoded, kDefaultLevel).size();
        });
    const ParentFinder::Match& best = matches[std::ranges::min_element(sizes) - sizes.begin()];
    chunk.distance = static_cast<std::uint16_t>(job.number - best.parent);
    job.novelty = best.novelty;
  }
  if (job.original != nullptr) copies_[job.original] = job.number;
  finder_.add(job.number, job.sketch, chunk.distance);
  inRound_.push_back(job.number);
}

// No larger than Compression::Zstd makes it, at its default level or at this one. The second is
// slow, and is not tried where a near copy has clearly won.
EncodedChunk CrossEncoder::compress(const Job& job, Bytes parent, Worker& worker) const {
  constexpr unsigned kNoveltyOfNearCopy = 500;
  // A smaller saving is not worth decoding a parent for.
  constexpr std::size_t kLeastSavedShare = 32;
  EncodedChunk alone =
      worker.encoder.encode(job.decoded, Filter::None, kDefaultLevel, worker.alone);
  EncodedChunk child{Codec::Parent, {}, job.encoded.distance};
  if (!parent.empty()) {
    child.stored = worker.encoder.encodeAfter(parent, job.decoded, level_);
    if (job.novelty <= kNoveltyOfNearCopy && savesAtLeast(child.stored, alone.stored, 2))
      return child;
  }
  if (level_ != kDefaultLevel) {
    const EncodedChunk other =
        worker.encoder.encode(job.decoded, Filter::None, level_, worker.aloneAtLevel);
    if (other.stored.size() < alone.stored.size()) alone = other;
  }
  return !parent.empty() && savesAtLeast(child.stored, alone.stored, kLeastSavedShare) ? child
                                                                                       : alone;
}

EncodedChunk CrossEncoder::admit(const Job& job) {
  const std::uint64_t offset = segment_.offset() + kRecordSize;
  EncodedChunk chunk = job.encoded;
  View stored = job.stored;
  if (chunk.codec == Codec::Parent) {
    // Only now is the span known. Padding or large descriptors may have stretched the round.
    const std::span<const Chunk> chunks = segment_.index().tablesSoFar().chunks;
    const Chunk* root = &chunks[job.number - chunk.distance];
    while (root->distance != 0) root -= root->distance;
    if (offset + chunk.stored.size() - root->offset > kLongestChainSpan) {
      chunk = compress(job, {}, workers_.front());
      stored = alignedCopyOf(chunk.stored);
    }
  }
  kept_.keepStored({nullptr, offset}, std::move(stored));
  kept_.keepDecoded({nullptr, offset}, job.decoded);
  return chunk;
}

}  // namespace poppack::detail
