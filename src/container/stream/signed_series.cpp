#include "container/read/loader.hpp"
#include "container/read/segment.hpp"
#include "container/stream/section_series.hpp"
#include "io/buffer.hpp"
#include "support/fail.hpp"
#include "support/progress.hpp"

namespace poppack::detail {
namespace {

class SignedSeries final : public SectionSeries {
 public:
  explicit SignedSeries(const Reader& reader)
      : sections_(reader.sections()), all_(reader.segments()) {}

  std::optional<StreamedSection> next() override {
    if (current_ != nullptr && current_->storedSize() != 0) skipRest();
    current_ = taken_ < sections_.size() ? &sections_[taken_++] : nullptr;
    offset_ = 0;
    const std::size_t segment = current_ == nullptr ? all_.size() : current_->segment();
    while (ended_.size() < segment) ended_.push_back(all_[ended_.size()]);
    if (current_ == nullptr) return std::nullopt;
    return StreamedSection{*current_, current_->layout(), current_->size(), current_->original()};
  }

  MutableBytes nextBatch() override {
    constexpr std::uint64_t kBatchSize = 16 * kChunkSize;
    if (current_ == nullptr) {
      fail(ErrorCode::InvalidState, "{}: there is no current section", printable(context()));
    }
    const Unreported own;
    const MutableBytes batch = memory_.get(std::min(kBatchSize, current_->size() - offset_));
    loadInto({*current_, batch, offset_}, kept_);
    offset_ += batch.size();
    return batch;
  }

  bool hasEnded() const override { return offset_ == current_->size(); }
  std::string context() const override {
    return current_ == nullptr ? all_.front().source : contextOf(*current_);
  }
  const std::vector<SegmentInfo>& segments() const override { return ended_; }

 private:
  void skipRest() {
    try {
      while (!hasEnded()) nextBatch();
    } catch (const Error& error) {
      if (error.code() != ErrorCode::Unsupported) throw;
    }
  }

  std::vector<Section> sections_;
  std::vector<SegmentInfo> all_;
  std::vector<SegmentInfo> ended_;
  std::size_t taken_ = 0;
  const Section* current_ = nullptr;
  std::uint64_t offset_ = 0;
  Scratch memory_;
  KeptChunks kept_;
};

}  // namespace

std::unique_ptr<SectionSeries> followSignedIndexes(const Input& input,
                                                   const ReaderOptions& options) {
  return std::make_unique<SignedSeries>(Reader(input, options));
}

}  // namespace poppack::detail
