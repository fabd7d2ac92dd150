#include "poppack/stream_reader.hpp"

#include "container/read/trusted_files.hpp"
#include "container/stream/section_series.hpp"
#include "container/stream/whole_input.hpp"
#include "io/buffer.hpp"
#include "support/fail.hpp"
#include "support/progress.hpp"

namespace poppack {

using namespace detail;

// The get area holds the decoded bytes that have not been taken yet.
class StreamReader::State final : public std::streambuf {
 public:
  State(const Input& input, const ReaderOptions& options)
      : series_(options.trustedKeys ? followSignedIndexes(inputToWalk(input, options), options)
                                    : walkForward(inputToWalk(input, options), options, nullptr)),
        stream_(this) {
    stream_.imbue(std::locale::classic());
    stream_.exceptions(std::ios::badbit);
  }

  std::optional<StreamedSection> next() {
    setg(nullptr, nullptr, nullptr);
    std::optional<StreamedSection> section = series_->next();
    stream_.clear();
    size_ = section ? section->size.value_or(0) : 0;
    given_ = 0;
    return section;
  }

  Buffer load() {
    Buffer all;
    std::size_t size = 0;
    while (sgetc() != traits_type::eof()) {
      const Bytes more(gptr(), static_cast<std::size_t>(egptr() - gptr()));
      if (all.size() < size + more.size()) {
        // Grows with the bytes that arrive, not with the size that was claimed.
        const std::size_t room = (size + more.size()) * (series_->hasEnded() ? 1 : 4);
        Buffer larger = withContext(series_->context(), [&] { return Buffer(room); });
        copyBytes({all.data(), size}, larger.data());
        all = std::move(larger);
      }
      copyBytes(more, all.data() + size);
      size += more.size();
      setg(nullptr, nullptr, nullptr);
    }
    const MutableBytes used(all.data(), size);
    if (callContext().allocator != nullptr) {
      Buffer result = withContext(series_->context(), [&] { return allocateResult(size); });
      copyBytes(used, result.data());
      return result;
    }
    return {used, std::make_shared<Buffer>(std::move(all))};
  }

  std::istream& stream() { return stream_; }
  const std::vector<SegmentInfo>& segments() const { return series_->segments(); }

 protected:
  int_type underflow() override {
    setg(nullptr, nullptr, nullptr);
    const MutableBytes batch = series_->nextBatch();
    if (batch.empty()) return traits_type::eof();
    char* begin = reinterpret_cast<char*>(batch.data());
    setg(begin, begin, begin + batch.size());
    Progress(size_, std::exchange(given_, given_ + batch.size())).advance(batch.size());
    return traits_type::to_int_type(*begin);
  }

 private:
  std::unique_ptr<SectionSeries> series_;
  std::istream stream_;
  std::uint64_t size_ = 0;  // Of the current payload, as is the next. 0 if it is not known.
  std::uint64_t given_ = 0;
};

StreamReader::StreamReader(const Input& input, const ReaderOptions& options)
    : state_(std::make_unique<State>(input, withTrustOfProcess(options))) {}

StreamReader::StreamReader(StreamReader&&) noexcept = default;
StreamReader& StreamReader::operator=(StreamReader&&) noexcept = default;
StreamReader::~StreamReader() = default;

std::optional<StreamedSection> StreamReader::next() { return state_->next(); }

std::size_t StreamReader::read(MutableBytes out) {
  return static_cast<std::size_t>(
      state_->sgetn(reinterpret_cast<char*>(out.data()), static_cast<std::streamsize>(out.size())));
}

Buffer StreamReader::load() { return state_->load(); }

std::istream& StreamReader::stream() { return state_->stream(); }

const std::vector<SegmentInfo>& StreamReader::segments() const noexcept {
  return state_->segments();
}

}  // namespace poppack
