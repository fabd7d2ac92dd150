#include "poppack/staging.hpp"

#include "container/read/loader.hpp"
#include "container/read/pieces.hpp"
#include "support/access.hpp"
#include "support/fail.hpp"
#include "support/parallel.hpp"
#include "support/progress.hpp"

namespace poppack {
namespace {

using namespace detail;

// Large enough for a copy to a device to run at full speed.
constexpr std::size_t kLargestSlot = 4 * kChunkSize;
constexpr std::size_t kStagingSlotsPerThread = 2;

// The staging memory as equal slots, and what each filling of one holds. They are used in turn.
class StagingPlan {
 public:
  StagingPlan(std::span<const Section> sections, MutableBytes staging, unsigned threads)
      : staging_(staging),
        slotSize_(std::clamp<std::uint64_t>(
                      staging.size() / (threads * kStagingSlotsPerThread) / kChunkSize,
                      std::size_t{1}, kLargestSlot / kChunkSize) *
                  kChunkSize),
        slots_(std::min(staging.size() / slotSize_, threads * kStagingSlotsPerThread)) {
    for (std::size_t i = 0; i < sections.size(); ++i) place(i, sections[i].size());
    starts_.push_back(ranges_.size());
  }

  std::size_t slots() const { return slots_; }
  std::size_t fillings() const { return starts_.size() - 1; }
  // Of the fillings from `begin` to before `end`.
  std::span<const StagedRange> ranges(std::size_t begin, std::size_t end) const {
    return std::span(ranges_).subspan(starts_[begin], starts_[end] - starts_[begin]);
  }

 private:
  // A range is whole chunks, so that none is read twice.
  void place(std::size_t section, std::uint64_t size) {
    for (std::uint64_t done = 0; done < size;) {
      const std::uint64_t left = size - done;
      const std::size_t at = alignUp(used_, bufferAlignmentFor(left));
      const std::size_t room = starts_.empty() ? 0 : slotSize_ - at;
      const std::size_t taken = left <= room ? left : room - room % kChunkSize;
      if (taken == 0) {
        starts_.push_back(ranges_.size());
        used_ = 0;
        continue;
      }
      const std::size_t slot = (starts_.size() - 1) % slots_;
      ranges_.push_back({section, done, staging_.subspan(slot * slotSize_ + at, taken)});
      used_ = at + taken;
      done += taken;
    }
  }

  MutableBytes staging_;
  std::size_t slotSize_;
  std::size_t slots_;
  std::vector<StagedRange> ranges_;
  std::vector<std::size_t> starts_;  // Of each filling, in `ranges_`.
  std::size_t used_ = 0;             // Of the last filling's slot.
};

}  // namespace

void readThrough(std::span<const Section> sections, MutableBytes staging,
                 const std::function<void(std::span<const StagedRange>)>& deliver) {
  if (staging.size() < kChunkSize) {
    fail(ErrorCode::InvalidArgument, "the staging memory has {} bytes, and needs at least 1 MiB",
         staging.size());
  }
  if (sections.empty()) return;
  const ReaderOptions& options = *Access::segment(sections.front())->options;
  // Even on one CPU, a second thread reads while the caller's waits for its device.
  const unsigned threads =
      std::max(loadThreads(options, readsWait(sections)), options.threads == 0 ? 2U : 1U);
  const StagingPlan plan(sections, staging, threads);

  std::uint64_t total = 0;
  for (const Section& section : sections) total += section.size();
  Progress progress(total);

  KeptChunks kept;
  std::vector<PieceLoader> loaders;
  addWorkers(loaders, threads, kept);
  const auto fill = [&](std::size_t number, unsigned worker) {
    std::vector<Piece> pieces;
    for (const auto& [section, offset, bytes] : plan.ranges(number, number + 1)) {
      const auto at = static_cast<std::size_t>(bytes.data() - staging.data());
      addPieces(sections[section], offset, staging.subspan(at, bytes.size()), pieces);
    }
    sortInFileOrder(pieces);
    loaders[worker].load(pieces);
  };
  const auto handOver = [&](std::size_t begin, std::size_t end) {
    deliver(plan.ranges(begin, end));
    std::uint64_t size = 0;
    for (const StagedRange& range : plan.ranges(begin, end)) size += range.bytes.size();
    progress.advance(size);
  };
  const auto useful = static_cast<unsigned>(std::min<std::size_t>(threads, plan.slots()));
  // A caller that is slow for each call gets more at once, while the other half is filled.
  orderedPipeline(plan.fillings(), useful, plan.slots(), fill, handOver, (plan.slots() + 1) / 2);
}

}  // namespace poppack
