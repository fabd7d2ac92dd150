#include "io/input.hpp"

#include <cstdio>
#include <iostream>
#include <mutex>

#include "io/file_source.hpp"
#include "io/local_copy.hpp"
#include "os/files/paths.hpp"
#include "os/files/readiness.hpp"
#include "support/access.hpp"
#include "support/bytes.hpp"
#include "support/fail.hpp"

namespace poppack {
namespace detail {
namespace {

class MemorySource final : public Source {
 public:
  MemorySource(Bytes bytes, std::shared_ptr<const void> owner)
      : bytes_(bytes), owner_(std::move(owner)) {}

  std::string name() const override { return "<memory>"; }
  std::uint64_t size() const override { return bytes_.size(); }

  void read(std::span<const ReadRequest> requests) const override {
    for (const auto& [offset, out] : requests) copyBytes(range(offset, out.size()), out.data());
  }
  std::optional<View> map(std::uint64_t offset, std::uint64_t size) const override {
    return View(range(offset, size), owner_);
  }
  std::optional<Buffer> mapCopyOnWrite(std::uint64_t offset, std::uint64_t size) const override {
    Buffer copy(size);
    copyBytes(range(offset, size), copy.data());
    return copy;
  }

 private:
  Bytes range(std::uint64_t offset, std::uint64_t size) const {
    if (!fitsWithin(offset, size, bytes_.size())) {
      fail(ErrorCode::InvalidArgument, "a read goes past the end of the memory");
    }
    return bytes_.subspan(offset, size);
  }

  Bytes bytes_;
  std::shared_ptr<const void> owner_;
};

std::streambuf& bufferOf(std::istream& stream) {
  requireUsable(stream);
  return *stream.rdbuf();
}

// std::cin reads through C's stdin, and shows an error there as the end of the input.
bool mayHaveMore(const std::istream& stream) {
  if (stream.rdbuf() != std::cin.rdbuf() || std::ferror(stdin) == 0) return false;
  if (errno != EINTR && errno != EAGAIN) failSystem("read");
  os::waitUntilReady(os::kStandardInput, os::Direction::Read);
  std::clearerr(stdin);
  return true;
}

// Where the stream is and where it ends, or nothing if it cannot seek. It stays where it is.
std::optional<FileRange> restOf(std::istream& stream) {
  std::streambuf& buffer = bufferOf(stream);
  const std::streamoff start = buffer.pubseekoff(0, std::ios::cur, std::ios::in);
  if (start < 0) return std::nullopt;
  const std::streamoff end = buffer.pubseekoff(0, std::ios::end, std::ios::in);
  if (end < 0) return std::nullopt;
  if (buffer.pubseekpos(start, std::ios::in) != std::streampos(start)) {
    fail(ErrorCode::Io, "cannot seek back to offset {}", start);
  }
  return FileRange{static_cast<std::uint64_t>(start),
                   static_cast<std::uint64_t>(std::max(end, start) - start)};
}

// Leaves the stream where it found it, so that one stream can be probed and then opened.
class StreamSource final : public Source {
 public:
  // `input` may own the stream.
  StreamSource(std::istream& stream, Input input) : input_(std::move(input)), stream_(stream) {
    const std::optional<FileRange> rest = restOf(stream);
    if (!rest) failSystem("seek in the stream (StreamReader reads one in order)", ESPIPE);
    range_ = *rest;
  }

  std::string name() const override { return nameOf(input_); }
  std::uint64_t size() const override { return range_.size; }

  void read(std::span<const ReadRequest> requests) const override {
    const std::lock_guard lock(mutex_);
    for (const auto& [offset, out] : requests) {
      seek(offset);
      if (const std::size_t got = readStream(stream_, out); got != out.size()) {
        fail(ErrorCode::Truncated, "truncated while open: the stream no longer has byte {}",
             offset + got);
      }
    }
    seek(0);
  }

 private:
  void seek(std::uint64_t offset) const {
    const std::streampos position = static_cast<std::streamoff>(range_.offset + offset);
    if (stream_.rdbuf()->pubseekpos(position, std::ios::in) != position) {
      fail(ErrorCode::Io, "cannot seek to offset {}", offset);
    }
  }

  Input input_;
  std::istream& stream_;
  FileRange range_;
  mutable std::mutex mutex_;
};

std::shared_ptr<const Source> openWhole(const Input& input) {
  if (const auto* path = std::get_if<std::filesystem::path>(&Access::from(input))) {
    const auto file = FileSource::open(*path);
    const std::string& name = Access::details(input).name;
    return name.empty() ? file : file->anew(name);
  }
  if (const auto* stream = std::get_if<std::istream*>(&Access::from(input))) {
    return std::make_shared<StreamSource>(**stream, input);
  }
  return std::get<std::shared_ptr<const Source>>(Access::from(input));
}

// Unlike isSequential(), this is true of a stream or a descriptor that has a file behind it.
bool canSeek(const Input& input) {
  if (!isSequential(input)) return true;
  const std::filesystem::path* path = pathOf(input);
  if (path == nullptr) return restOf(*std::get<std::istream*>(Access::from(input))).has_value();
  return os::hasType(*path, os::FileType::Regular) && !os::isKernelFile(*path);
}

}  // namespace

std::shared_ptr<const Source> openSource(const Input& input) {
  std::shared_ptr<const Source> whole = openWhole(input);
  const auto& details = Access::details(input);
  if (!details.size && (details.name.empty() || whole->name() == details.name)) return whole;
  const Region all(std::move(whole));
  return std::make_shared<Region>(
      all.slice(details.offset, details.size.value_or(all.size()), "the range")
          .named(nameOf(input)));
}

bool isSequential(const Input& input) {
  if (Access::details(input).size) return false;
  const auto* path = pathOf(input);
  if (path == nullptr) return std::holds_alternative<std::istream*>(Access::from(input));
  const std::optional<os::FileStatus> status = os::statusOf(*path);
  if (!status || status->type == os::FileType::Directory) return false;
  return status->type != os::FileType::Regular || os::followLinks(*path).descriptor ||
         os::isKernelFile(*path);
}

void requireUsable(const std::istream& stream) {
  if (stream.fail()) fail(ErrorCode::Io, "the stream has failed, or was never opened");
  os::makeBinary(stream);
}

std::size_t readStream(std::istream& stream, MutableBytes out) {
  try {
    std::size_t got = 0;
    do {
      got += static_cast<std::size_t>(
          bufferOf(stream).sgetn(reinterpret_cast<char*>(out.data() + got),
                                 static_cast<std::streamsize>(out.size() - got)));
    } while (got < out.size() && mayHaveMore(stream));
    return got;
  } catch (const std::ios::failure& failure) {
    throw Error(ErrorCode::Io, fmt::format("cannot read: {}", failure.what()), failure.code());
  }
}

}  // namespace detail

Input Input::ofOwned(std::shared_ptr<std::istream> stream) {
  if (!stream) detail::fail(ErrorCode::InvalidArgument, "the stream is null");
  Input input(*stream);
  input.details_.owner = std::move(stream);
  return input;
}

Input Input::named(std::string name) const {
  Input input = *this;
  input.details_.name = std::move(name);
  return input;
}

Input Input::range(std::uint64_t offset, std::uint64_t size) const {
  if (!detail::fitsWithin(offset, size, details_.size.value_or(UINT64_MAX))) {
    detail::fail(ErrorCode::InvalidArgument, "{} bytes from offset {} go past the end of the input",
                 size, offset);
  }
  Input input = *this;
  input.details_.offset += offset;
  input.details_.size = size;
  return input;
}

std::shared_ptr<const Source> Input::open(const std::function<void(Bytes)>& checkStart) const {
  using namespace detail;
  return withContext(nameOf(*this), [&] {
    if (canSeek(*this)) return openSource(*this);
    Progress progress;
    return localCopyOf(*this, checkStart, &progress);
  });
}

std::shared_ptr<Source> Source::fromMemory(Bytes bytes, std::shared_ptr<const void> owner) {
  return std::make_shared<detail::MemorySource>(bytes, std::move(owner));
}

std::optional<View> Source::map(std::uint64_t /*offset*/, std::uint64_t /*size*/) const {
  return std::nullopt;
}

std::optional<Buffer> Source::mapCopyOnWrite(std::uint64_t /*offset*/,
                                             std::uint64_t /*size*/) const {
  return std::nullopt;
}

}  // namespace poppack
