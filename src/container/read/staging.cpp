#include "poppack/staging.hpp"

#include "container/read/loader.hpp"
#include "container/read/pieces.hpp"
#include "container/read/staging_plan.hpp"
#include "support/access.hpp"
#include "support/fail.hpp"
#include "support/parallel.hpp"
#include "support/progress.hpp"

namespace poppack {
namespace {

using namespace detail;
using Deliver = std::function<void(std::span<const StagedRange>)>;

// Large enough for a copy to a device to run at full speed.
constexpr std::size_t kLargestSlot = 4 * kChunkSize;
constexpr std::size_t kStagingSlotsPerThread = 2;

std::size_t slotSizeWithin(std::size_t room) {
  return std::clamp<std::size_t>(alignDown(room, kChunkSize), kChunkSize, kLargestSlot);
}

std::uint64_t totalSizeOf(std::span<const Section> sections) {
  std::uint64_t total = 0;
  for (const Section& section : sections) total += section.size();
  return total;
}

// Fills the slots of some memory in turn, on several threads.
class StagedLoad {
 public:
  StagedLoad(std::span<const Section> sections, std::size_t slotSize, unsigned threads,
             const Deliver& deliver)
      : sections_(sections),
        plan_(sections, slotSize),
        threads_(threads),
        deliver_(deliver),
        progress_(totalSizeOf(sections)) {
    addWorkers(loaders_, threads, kept_);
  }

  void readStraightInto(MutableBytes staging) {
    const std::size_t slots =
        std::min(staging.size() / plan_.slotSize(), threads_ * kStagingSlotsPerThread);
    slots_ = staging.first(slots * plan_.slotSize());
    const auto fillOne = [&](std::size_t one, unsigned worker) { fill(one, one + 1, worker); };
    const auto handOverRun = [&](std::size_t begin, std::size_t end) {
      for (std::size_t filling = begin; filling < end; ++filling)
        addReady(filling, slotOf(filling));
      handOver();
    };
    const auto useful = static_cast<unsigned>(std::min<std::size_t>(threads_, slots));
    // A caller that is slow for each call gets more at once, while the other half is filled.
    orderedPipeline(plan_.fillings(), useful, slots, fillOne, handOverRun, (slots + 1) / 2);
  }

  // A server needs more bytes in flight than staging memory has, so they arrive in other memory.
  void readAheadAndCopyInto(MutableBytes staging) {
    const std::size_t fillings = plan_.fillings();
    const std::size_t perFetch =
        std::clamp<std::size_t>(fillings / threads_, 1, kRemoteBatch / plan_.slotSize());
    const std::size_t window = threads_ + threads_ / 2;
    Buffer ahead(std::min(window * perFetch, fillings) * plan_.slotSize());
    slots_ = ahead;
    const auto startOf = [&](std::size_t fetch) { return std::min(fetch * perFetch, fillings); };
    const auto fetchOne = [&](std::size_t fetch, unsigned worker) {
      fill(startOf(fetch), startOf(fetch + 1), worker);
    };
    const auto copyAndHandOver = [&](std::size_t begin, std::size_t end) {
      for (std::size_t filling = startOf(begin); filling < startOf(end); ++filling) {
        for (const StagingPlan::Part& part : plan_.partsOf(filling)) {
          copyBytes(part.within(slotOf(filling)), part.within(staging).data());
        }
        addReady(filling, staging);
        handOver();
      }
    };
    orderedPipeline((fillings + perFetch - 1) / perFetch, threads_, window, fetchOne,
                    copyAndHandOver);
  }

 private:
  MutableBytes slotOf(std::size_t filling) const {
    return slots_.subspan(filling * plan_.slotSize() % slots_.size(), plan_.slotSize());
  }

  void fill(std::size_t begin, std::size_t end, unsigned worker) {
    std::vector<Piece> pieces;
    for (std::size_t filling = begin; filling < end; ++filling) {
      for (const StagingPlan::Part& part : plan_.partsOf(filling)) {
        addPieces(sections_[part.section], part.offset, part.within(slotOf(filling)), pieces);
      }
    }
    sortInFileOrder(pieces);
    loaders_[worker].load(pieces);
  }

  void addReady(std::size_t filling, MutableBytes slot) {
    for (const StagingPlan::Part& part : plan_.partsOf(filling)) {
      ready_.push_back({part.section, part.offset, part.within(slot)});
    }
  }

  void handOver() {
    deliver_(ready_);
    std::uint64_t size = 0;
    for (const StagedRange& range : ready_) size += range.bytes.size();
    ready_.clear();
    progress_.advance(size);
  }

  std::span<const Section> sections_;
  StagingPlan plan_;
  unsigned threads_;
  const Deliver& deliver_;
  Progress progress_;
  MutableBytes slots_;
  KeptChunks kept_;
  std::vector<PieceLoader> loaders_;
  std::vector<StagedRange> ready_;
};

}  // namespace

void readThrough(std::span<const Section> sections, MutableBytes staging, const Deliver& deliver) {
  if (staging.size() < kChunkSize) {
    fail(ErrorCode::InvalidArgument, "the staging memory has {} bytes, and needs at least 1 MiB",
         staging.size());
  }
  if (sections.empty()) return;
  const ReaderOptions& options = *Access::segment(sections.front())->options;
  // Even on one CPU, a second thread reads while the caller's waits for its device.
  const unsigned threads =
      std::max(loadThreads(options, readsWait(sections)), options.threads == 0 ? 2U : 1U);
  if (std::ranges::any_of(sections, isRemote)) {
    // Slots as large as a fetch have little room left over, and so save round trips.
    const std::size_t fetch = alignDown(remoteTaskSize(totalSizeOf(sections), threads), kChunkSize);
    const bool fits =
        fetch <= std::min(staging.size(), threads * kStagingSlotsPerThread * kLargestSlot);
    StagedLoad(sections, fits ? fetch : slotSizeWithin(staging.size()), threads, deliver)
        .readAheadAndCopyInto(staging);
  } else {
    StagedLoad(sections, slotSizeWithin(staging.size() / (threads * kStagingSlotsPerThread)),
               threads, deliver)
        .readStraightInto(staging);
  }
}

}  // namespace poppack
