#include "container/write/encode_queue.hpp"

#include <algorithm>

#include "os/process/process.hpp"
#include "support/call_context.hpp"
#include "support/fail.hpp"
#include "support/hashing.hpp"
#include "support/parallel.hpp"

namespace poppack::detail {
namespace {

constexpr std::size_t kMostSteps = 4096;
constexpr std::size_t kSlotsPerThread = 3;
// Compressing a byte costs about as much as hashing this many.
constexpr std::size_t kCompressionCost = 32;
constexpr std::size_t kSigningCost = 8;
constexpr std::size_t kDecodingCost = 8;
// Less work than this, in bytes hashed, is not worth a thread.
constexpr std::size_t kWorkPerThread = kMiB;

}  // namespace

EncodeQueue::EncodeQueue(SegmentEncoder& encoder, BufferedSink& out, const WriterOptions& options)
    : encoder_(encoder),
      out_(out),
      options_(options),
      threads_(os::resolveThreads(options.threads)),
      runs_(encoder, out, options, threads_),
      slots_(threads_ == 1 ? 1 : threads_ * kSlotsPerThread),
      stagingTarget_(4 * kChunkSize * threads_) {
  addWorkers(chunkEncoders_, threads_, kept_);
}

void EncodeQueue::beginSection(const SectionRecord& record, const SectionInfo& info,
                               Compression compression, std::shared_ptr<DeltaBase> base) {
  base_ = std::move(base);
  offset_ = 0;
  compress_ = compression != Compression::None;
  isCross_ = compression == Compression::Cross && record.filter == Filter::None;
  isContiguous_ = record.layout == Layout::Contiguous;
  filter_ = record.filter;
  steps_.push_back({.start = Step::Start{record, info}});
}

// The caller's bytes are used in place, unless that would leave threads idle or end a chunk early.
void EncodeQueue::borrow(Bytes bytes, bool last) {
  const bool inPlace = !compress_ || threads_ == 1 || bytes.size() >= stagingTarget_;
  const bool isUnderOneRun = bytes.size() < BufferedSink::kRunSize;
  while (!bytes.empty()) {
    const std::size_t size = std::min<std::uint64_t>(bytes.size(), kChunkSize - partial_);
    if (inPlace && partial_ == 0 && (size == kChunkSize || last)) {
      pushCallers(bytes.first(size), isUnderOneRun);
      if (steps_.size() >= kMostSteps) drain();
    } else {
      if (staging_.empty()) staging_ = Buffer(stagingTarget_ + kChunkSize);
      copyBytes(bytes.first(size), staging_.data() + staged_ + partial_);
      partial_ += size;
      if (partial_ == kChunkSize) pushStaged();
    }
    bytes = bytes.subspan(size);
  }
}

void EncodeQueue::finishBorrowed() {
  if (hasBorrowed_) drain();
}

void EncodeQueue::write(std::uint64_t size, const Fetch& fetch) {
  if (compress_ && size < kChunkSize) {
    // Too little to share among threads: stage it, to be compressed beside its neighbours.
    const MutableBytes bytes = slots_[0].decoded.get(size);
    fetch(0, bytes);
    borrow(bytes, /*last=*/false);
    finishBorrowed();
    return;
  }
  for (std::uint64_t chunk = 0; chunk < chunkCount(size); ++chunk) {
    pushChunk(decodedChunkSize(size, chunk), nullptr);
    if (steps_.size() >= kMostSteps) run(fetch);
  }
  run(fetch);
}

void EncodeQueue::copy(std::uint64_t size, std::span<const Chunk> chunks,
                       const FetchStored& fetch) {
  for (std::uint64_t chunk = 0; chunk < chunkCount(size); ++chunk) {
    pushChunk(decodedChunkSize(size, chunk), nullptr);
    steps_.back().copied = &fetch;
    steps_.back().original = &chunks[chunk];
    if (steps_.size() >= kMostSteps) drain();
  }
  drain();
}

void EncodeQueue::endSection() {
  if (partial_ != 0) pushStaged();
  if (steps_.empty()) steps_.emplace_back();
  steps_.back().ends = true;
  const std::shared_ptr<DeltaBase> base = std::exchange(base_, nullptr);
  if (steps_.size() >= kMostSteps || (base && base->isSearched())) drain();
}

void EncodeQueue::drain() { run({}); }

void EncodeQueue::pushChunk(std::size_t size, const std::byte* data) {
  if (steps_.empty() || steps_.back().chunkSize != 0) steps_.emplace_back();
  Step& step = steps_.back();
  step.chunkSize = size;
  step.chunk = data;
  step.offset = std::exchange(offset_, offset_ + size);
  step.base = base_;
  step.compress = compress_;
  step.isCross = isCross_;
  step.filter = filter_;
  step.number = chunks_++;
  if (roundSize_ >= CrossEncoder::kRoundSize) {
    round_ = step.number;
    roundSize_ = 0;
  }
  roundSize_ += std::max(size, CrossEncoder::kLeastShareOfRound);
  step.round = round_;
}

void EncodeQueue::pushCallers(Bytes chunk, bool isUnderOneRun) {
  pushChunk(chunk.size(), chunk.data());
  hasBorrowed_ = true;
  const bool isSmall =
      chunk.size() < BufferedSink::kWorthItsOwnCall || (isUnderOneRun && out_.canReserve());
  Guard& guard = steps_.back().guard = Guard::CopyFirst;
  // Signing is slow enough to be worth a copy on another thread.
  if (isSmall && isContiguous_ && !options_.signingKey) guard = Guard::HashInSink;
  if (!isSmall && !compress_ && !out_.isBuiltIn()) guard = Guard::HashAgain;
}

void EncodeQueue::pushStaged() {
  pushChunk(partial_, staging_.data() + staged_);
  staged_ += std::exchange(partial_, 0);
  if (staged_ >= stagingTarget_) drain();
}

void EncodeQueue::run(const Fetch& fetch) {
  std::span<const Step> left = steps_;
  while (std::ranges::any_of(left, &Step::isCross)) {
    const auto hasChunk = [](const Step& step) { return step.chunkSize != 0; };
    const std::uint32_t round = std::ranges::find_if(left, hasChunk)->round;
    const auto end =
        std::ranges::find_if(left, [&](const Step& step) { return step.round > round; });
    runWithParents(takeFront(left, static_cast<std::size_t>(end - left.begin())), fetch);
  }
  if (!runs_.tryWrite(left, fetch, progress_)) runAlone(left, fetch);
  steps_.clear();
  hasBorrowed_ = false;
  if (staged_ != 0) copyBytes({staging_.data() + staged_, partial_}, staging_.data());
  staged_ = 0;
}

// Of one byte, in bytes hashed.
std::size_t EncodeQueue::costOf(const Step& step) const {
  if (step.guard == Guard::HashInSink) return 0;
  if (step.copied != nullptr) return kDecodingCost;
  if (step.compress) return kCompressionCost;
  return options_.signingKey ? kSigningCost : 1;
}

// 0 if there is no work but writing.
unsigned EncodeQueue::threadsFor(std::span<const Step> steps) const {
  std::size_t work = 0;
  for (const Step& step : steps) work += step.chunkSize * costOf(step);
  if (work == 0) return 0;
  return static_cast<unsigned>(std::clamp<std::size_t>(work / kWorkPerThread, 1, threads_));
}

void EncodeQueue::runAlone(std::span<const Step> steps, const Fetch& fetch) {
  const unsigned threads = threadsFor(steps);
  if (threads == 0) {
    throwIfStopped();
    for (const Step& step : steps) emit(step, slots_.front());
    return;
  }
  const std::size_t window = threads <= 1 ? 1 : threads * kSlotsPerThread;
  orderedPipeline(
      steps.size(), threads, window,
      [&](std::size_t i, unsigned worker) { encode(steps[i], fetch, slots_[i % window], worker); },
      [&](std::size_t i, std::size_t /*end*/) { emit(steps[i], slots_[i % window]); });
}

// The steps are of one round, which bounds the memory.
void EncodeQueue::runWithParents(std::span<const Step> steps, const Fetch& fetch) {
  if (!cross_) cross_ = std::make_unique<CrossEncoder>(encoder_, kept_, options_, threads_);
  const unsigned threads = std::max(threadsFor(steps), 1U);
  std::vector<Slot> slots(steps.size());
  std::vector<CrossEncoder::Job> jobs(steps.size());
  parallelFor(steps.size(), threads, [&](std::size_t i, unsigned worker) {
    if (!steps[i].isCross) return encode(steps[i], fetch, slots[i], worker);
    jobs[i] = startJob(steps[i], fetch, slots[i]);
  });
  std::erase_if(jobs, [](const CrossEncoder::Job& job) { return job.decoded.empty(); });
  cross_->encode(jobs, threads);
  const CrossEncoder::Job* job = jobs.data();
  for (std::size_t i = 0; i < steps.size(); ++i) {
    emit(steps[i], slots[i], steps[i].isCross ? job++ : nullptr);
  }
}

CrossEncoder::Job EncodeQueue::startJob(const Step& step, const Fetch& fetch, Slot& slot) const {
  Buffer decoded(step.chunkSize);
  CrossEncoder::Job job{.number = step.number, .round = step.round, .original = step.original};
  if (step.copied != nullptr) {
    job.encoded = (*step.copied)(step.offset, decoded, slot.compressed);
  } else {
    step.copyChunk(fetch, decoded);
  }
  slot.result = rawChunk(decoded, options_.signingKey);
  job.sketch = sketchOf(decoded);
  job.decoded = takeOver(std::move(decoded));
  return job;
}

void EncodeQueue::encode(const Step& step, const Fetch& fetch, Slot& slot, unsigned worker) {
  if (step.chunkSize == 0 || step.guard == Guard::HashInSink) return;
  HashedChunk& result = slot.result;
  if (step.copied != nullptr) {
    const MutableBytes decoded = slot.decoded.get(step.chunkSize);
    const EncodedChunk encoded = (*step.copied)(step.offset, decoded, slot.compressed);
    result = rawChunk(decoded, options_.signingKey);
    result.encoded = encoded;
  } else {
    const std::byte* data = step.chunk;
    if (data == nullptr || step.guard == Guard::CopyFirst) {
      const MutableBytes room = slot.decoded.get(step.chunkSize);
      step.copyChunk(fetch, room);
      data = room.data();
    }
    const Bytes decoded(data, step.chunkSize);
    result = rawChunk(decoded, options_.signingKey);
    if (!step.compress) return;
    result.encoded =
        chunkEncoders_[worker].encode({decoded, result.decodedHash, step.offset, step.filter,
                                       options_.level.value_or(kDefaultLevel)},
                                      step.base.get(), slot.compressed);
  }
  if (result.encoded.codec != Codec::Raw) result.storedHash = hash128(result.encoded.stored);
}

void EncodeQueue::emit(const Step& step, Slot& slot, const CrossEncoder::Job* job) {
  if (step.start) encoder_.beginSection(step.start->record, step.start->info);
  if (job != nullptr) {
    slot.result.encoded = cross_->admit(*job);
    slot.result.storedHash = hash128(slot.result.encoded.stored);
  }
  if (step.chunkSize != 0) {
    if (step.guard == Guard::HashInSink) {
      encoder_.addSmallChunk({step.chunk, step.chunkSize});
    } else {
      encoder_.addChunk(slot.result);
    }
    if (step.guard == Guard::HashAgain &&
        hash128(slot.result.encoded.stored) != slot.result.storedHash) {
      fail(ErrorCode::Mismatch, "its memory changed while it was being written");
    }
    if (progress_ != nullptr) progress_->advance(step.chunkSize);
  }
  if (step.ends) encoder_.endSection();
}

}  // namespace poppack::detail
