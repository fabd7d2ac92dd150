#include "poppack/stream_reader.hpp"

#include "base/call_context.hpp"
#include "base/fail.hpp"
#include "container/read/segment.hpp"
#include "container/read/trusted_files.hpp"
#include "container/stream/payload_decoder.hpp"
#include "exec/parallel.hpp"
#include "format/segment_rules.hpp"
#include "io/input.hpp"

namespace poppack {

using namespace detail;

// The get area holds the decoded bytes that have not been taken yet.
class StreamReader::State final : public std::streambuf {
 public:
  State(const Input& input, ReaderOptions options, const PrecheckedSource* prechecked)
      : name_(nameOf(input)),
        options_(std::move(options)),
        walker_(withContext(name_, [&] { return open(input, prechecked); }), options_.limits),
        payload_(walker_, resolveThreads(options_.threads), prechecked),
        stream_(this) {
    refuseTrustedKeys(options_, "a signature comes last, so use a Reader");
    stream_.imbue(std::locale::classic());
    stream_.exceptions(std::ios::badbit);
    orFail([&] { beginSegment(); });
  }

  std::optional<StreamedSection> next() {
    setg(nullptr, nullptr, nullptr);
    while (!payload_.hasEnded()) nextBatch();
    stream_.clear();
    current_.reset();
    std::optional<StreamedSection> section;
    orFail([&] {
      while (segment_ && !section) {
        throwIfStopped();
        if (const auto walked = walker_.beginSection()) {
          section = beginSection(*walked);
        } else {
          endSegment();
          beginSegment();
        }
      }
    });
    return section;
  }

  Buffer load() {
    Buffer all;
    std::size_t size = 0;
    while (sgetc() != traits_type::eof()) {
      const Bytes more(gptr(), static_cast<std::size_t>(egptr() - gptr()));
      if (all.size() < size + more.size()) {
        // Grows with the bytes that arrive, not with the size that was claimed.
        const std::size_t room = (size + more.size()) * (payload_.hasEnded() ? 1 : 4);
        Buffer larger = withContext(context(), [&] { return Buffer(room); });
        copyBytes({all.data(), size}, larger.data());
        all = std::move(larger);
      }
      copyBytes(more, all.data() + size);
      size += more.size();
      setg(nullptr, nullptr, nullptr);
    }
    const MutableBytes used(all.data(), size);
    if (callContext().allocator != nullptr) {
      Buffer result = withContext(context(), [&] { return allocateResult(size); });
      copyBytes(used, result.data());
      return result;
    }
    return {used, std::make_shared<Buffer>(std::move(all))};
  }

  std::istream& stream() { return stream_; }
  const std::vector<SegmentInfo>& segments() const { return segments_; }

 protected:
  int_type underflow() override {
    if (failure_) std::rethrow_exception(failure_);
    if (!current_) fail(ErrorCode::InvalidState, printable(name_), ": there is no current section");
    if (heldBy_) {
      throw prefixed(context(), Error(ErrorCode::Unsupported,
                                      "its bytes came earlier, with " + heldBy_->toString()));
    }
    setg(nullptr, nullptr, nullptr);
    const MutableBytes batch =
        payload_.hasEnded() || payload_.undecodable() ? MutableBytes() : nextBatch();
    if (payload_.undecodable()) throw prefixed(context(), *payload_.undecodable());
    if (batch.empty()) return traits_type::eof();
    char* begin = reinterpret_cast<char*>(batch.data());
    setg(begin, begin, begin + batch.size());
    return traits_type::to_int_type(*begin);
  }

 private:
  // What the records have said so far, to hold the segment's index against.
  struct SegmentSoFar {
    IndexBuilder index;
    SegmentRules rules;
    bool isDelta;
  };

  static ByteStream open(const Input& input, const PrecheckedSource* prechecked) {
    ByteStream in(input);
    if (prechecked != nullptr) in.stopReadingAhead();
    return in;
  }

  std::string context() const { return current_ ? name_ + ": " + current_->toString() : name_; }

  void orFail(const auto& work) {
    if (failure_) std::rethrow_exception(failure_);
    try {
      withContext([&] { return context(); }, work);
    } catch (...) {
      failure_ = std::current_exception();
      throw;
    }
  }

  MutableBytes nextBatch() {
    MutableBytes batch;
    orFail([&] {
      batch = payload_.nextBatch();
      if (options_.onProgress) options_.onProgress(batch.size());
    });
    return batch;
  }

  void beginSegment() {
    segment_.reset();
    if (!walker_.beginSegment()) return;
    checkLimit(segments_.size() + 1, options_.limits.maxSegments, "the number of segments",
               "maxSegments");
    const bool isDelta = (walker_.header().features & kDeltaFeature) != 0;
    if (isDelta && !bases_) bases_ = std::make_shared<const Bases>(options_.bases, options_);
    segment_ = SegmentSoFar{IndexBuilder(walker_.attributes(), options_.limits), {}, isDelta};
  }

  StreamedSection beginSection(const WalkedSection& walked) {
    const SectionRecord& record = walked.record;
    current_ = walked.info;
    recoding(ErrorCode::Conflict, ErrorCode::Corrupt,
             [&] { segment_->rules.admit(walked.info, options_.limits); });
    IndexBuilder& index = segment_->index;
    index.beginSection(record, walked.offset, walked.info);
    payload_.begin(walked, index, segment_->isDelta ? bases_.get() : nullptr);

    StreamedSection section{walked.info, record.layout};
    if (record.layout == Layout::Contiguous) section.size = record.size;
    if (!ownsPayload(record.layout)) {
      section.size = index.entries().back().size;
      section.original = index.describe(record.original);
    }
    heldBy_ = section.size == 0 ? std::nullopt : section.original;
    return section;
  }

  void endSegment() {
    const auto [bytes, footer] = walker_.readTail();
    checkAppendedTo(footer, previous_ ? &*previous_ : nullptr);
    require(
        footer.contentHash.value() == segment_->index.contentHash(),
        "the sections do not belong with the footer; was a download resumed from another file?");
    checkIndexLimits(footer, options_.limits);
    const Index index(bytes, footer, options_.limits);
    const IndexTables& stored = index.tables();
    const IndexTables walked = segment_->index.finish({});
    require(equalBytes(stored.entries, walked.entries) && equalBytes(stored.keys, walked.keys) &&
                equalBytes(stored.chunks, walked.chunks) &&
                equalBytes(stored.descriptors, walked.descriptors) &&
                equalBytes(stored.attributes, walked.attributes) &&
                segment_->rules.allows(stored.programs),
            "the index and the sections disagree");
    segments_.push_back(describeSegment(name_, walker_.segmentStart(), footer, index));
    previous_ = footer;
  }

  std::string name_;
  ReaderOptions options_;
  std::shared_ptr<const Bases> bases_;  // From the first delta on.
  RecordWalker walker_;
  PayloadDecoder payload_;
  std::istream stream_;
  std::optional<SegmentSoFar> segment_;  // Empty at the end of the file.
  std::optional<SectionInfo> current_;
  std::optional<SectionInfo> heldBy_;  // Set if the current section's bytes are another's.
  std::optional<Footer> previous_;
  std::vector<SegmentInfo> segments_;
  std::exception_ptr failure_;
};

StreamReader::StreamReader(const Input& input, const ReaderOptions& options)
    : StreamReader(input, options, nullptr) {}

StreamReader::StreamReader(const Input& input, const ReaderOptions& options,
                           const PrecheckedSource* prechecked)
    : state_(std::make_unique<State>(input, options, prechecked)) {}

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
