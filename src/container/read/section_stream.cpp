// A section's payload as a std::istream.

#include <istream>

#include "container/read/loader.hpp"
#include "format/records.hpp"
#include "io/byte_stream.hpp"
#include "poppack/section.hpp"
#include "support/read_ahead.hpp"

namespace poppack {
namespace {

using detail::kChunkSize;
using detail::kRemoteReadAhead;

// The get area is whole checked chunks, or empty. `start_` is where it begins in the payload.
class SectionBuffer final : public std::streambuf {
 public:
  explicit SectionBuffer(Section section)
      : section_(std::move(section)),
        readAhead_(
            [this](std::span<const LoadRequest> parts) {
              for (const auto& [from, out, offset] : parts)
                detail::loadInto({from, out, offset}, kept_);
            },
            kChunkSize, detail::isRemote(section_) ? kRemoteReadAhead : kChunkSize) {
    readAhead_.add(section_);
  }

 protected:
  int_type underflow() override {
    if (position() >= section_.size()) return traits_type::eof();
    fillUpTo(position() + 1);
    return traits_type::to_int_type(*gptr());
  }

  // Whole chunks go straight to the caller, in parallel.
  std::streamsize xsgetn(char* out, std::streamsize count) override {
    if (count <= egptr() - gptr()) return std::streambuf::xsgetn(out, count);
    const std::uint64_t begin = position();
    const std::uint64_t end = std::min(section_.size(), begin + static_cast<std::uint64_t>(count));
    const std::uint64_t wholeBegin = detail::alignUp(begin, kChunkSize);
    const std::uint64_t wholeEnd = end == section_.size() ? end : end - end % kChunkSize;
    if (detail::isRemote(section_) && end - begin < kRemoteReadAhead) {
      const std::streamsize held = std::streambuf::xsgetn(out, egptr() - gptr());
      if (position() < end) fillUpTo(end);
      return held + std::streambuf::xsgetn(out + held, count - held);
    }
    if (wholeBegin >= wholeEnd) return std::streambuf::xsgetn(out, count);

    std::streambuf::xsgetn(out, static_cast<std::streamsize>(wholeBegin - begin));
    detail::loadInto({section_, {out + (wholeBegin - begin), wholeEnd - wholeBegin}, wholeBegin},
                     kept_);
    dropChunk(wholeEnd);
    std::streambuf::xsgetn(out + (wholeEnd - begin), static_cast<std::streamsize>(end - wholeEnd));
    return static_cast<std::streamsize>(end - begin);
  }

  std::streamsize showmanyc() override {
    const std::uint64_t left = section_.size() - position();
    return left == 0 ? -1 : static_cast<std::streamsize>(left);
  }

  // For unget() across the start of a chunk.
  int_type pbackfail(int_type character) override {
    if (position() == 0) return traits_type::eof();
    const std::uint64_t at = position();
    moveTo(at - 1);
    const int_type previous = sgetc();
    if (character == traits_type::eof() || character == previous) return previous;
    moveTo(at);
    return traits_type::eof();
  }

  pos_type seekoff(off_type offset, std::ios::seekdir from, std::ios::openmode /*which*/) override {
    std::uint64_t base = from == std::ios::cur ? position() : 0;
    if (from == std::ios::end) base = section_.size();
    // A seek before the start wraps around, and so is past the end too.
    const std::uint64_t target = base + static_cast<std::uint64_t>(offset);
    if (target > section_.size()) return off_type{-1};
    moveTo(target);
    return static_cast<off_type>(target);
  }

  pos_type seekpos(pos_type position, std::ios::openmode which) override {
    return seekoff(position, std::ios::beg, which);
  }

 private:
  std::uint64_t position() const { return start_ + static_cast<std::uint64_t>(gptr() - eback()); }

  void fillUpTo(std::uint64_t end) {
    const std::uint64_t at = position();
    dropChunk(at);
    const LoadRequest& held = readAhead_.hold(0, at, end);
    start_ = held.offset;
    char* begin = reinterpret_cast<char*>(held.out.data());
    setg(begin, begin + (at - start_), begin + held.out.size());
  }

  void dropChunk(std::uint64_t position) {
    setg(nullptr, nullptr, nullptr);
    start_ = position;
  }

  void moveTo(std::uint64_t target) {
    if (target >= start_ && target - start_ <= static_cast<std::uint64_t>(egptr() - eback())) {
      setg(eback(), eback() + (target - start_), egptr());
    } else {
      dropChunk(target);
    }
  }

  Section section_;
  detail::KeptChunks kept_;
  detail::ReadAhead readAhead_;
  std::uint64_t start_ = 0;
};

class SectionStream final : public std::istream {
 public:
  explicit SectionStream(Section section) : std::istream(nullptr), buffer_(std::move(section)) {
    rdbuf(&buffer_);
    imbue(std::locale::classic());
    exceptions(std::ios::badbit);
  }

 private:
  SectionBuffer buffer_;
};

}  // namespace

std::unique_ptr<std::istream> Section::stream() const {
  return std::make_unique<SectionStream>(*this);
}

}  // namespace poppack
