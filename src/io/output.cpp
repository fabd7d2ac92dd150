#include "io/output.hpp"

#include <fcntl.h>

#include <array>
#include <ostream>

#include "base/access.hpp"
#include "base/fail.hpp"
#include "io/atomic_file_sink.hpp"
#include "io/signal_guard.hpp"

namespace poppack {
namespace detail {
namespace {

// A device, a FIFO, or a descriptor that the process already has.
class DirectSink final : public Sink {
 public:
  DirectSink(const std::filesystem::path& path, bool sync)
      : name_(path.string()), file_(openSequential(path, O_WRONLY)), sync_(sync) {}

  std::string name() const override { return name_; }
  void write(Bytes bytes) override {
    const SignalGuard guard;
    file_.write(bytes);
  }
  void commit() override {
    if (sync_) file_.sync();
    file_ = File();
  }

 private:
  std::string name_;
  File file_;
  bool sync_;
};

class StreamSink final : public Sink {
 public:
  explicit StreamSink(std::ostream& stream) : stream_(stream) {
    if (stream.fail()) fail(ErrorCode::Io, "<stream>: the stream has failed, or was never opened");
  }

  std::string name() const override { return "<stream>"; }
  void write(Bytes bytes) override {
    checked([&] {
      stream_.write(reinterpret_cast<const char*>(bytes.data()),
                    static_cast<std::streamsize>(bytes.size()));
    });
  }
  void commit() override {
    checked([&] { stream_.flush(); });
  }

 private:
  void checked(const auto& operation) {
    const SignalGuard guard;
    errno = 0;
    try {
      operation();
    } catch (const std::ios::failure&) {
      // The stream's state says the same, whether or not it has exceptions set.
    }
    if (!stream_.fail()) return;
    if (errno != 0) failSystem("write");
    fail(ErrorCode::Io, "cannot write: the stream has failed");
  }

  std::ostream& stream_;
};

std::shared_ptr<Sink> openPath(const std::filesystem::path& path, bool sync) {
  const LinkEnd end = followLinks(path);
  std::optional<struct stat> existing(std::in_place);
  if (::stat(path.c_str(), &*existing) != 0) {
    if (errno != ENOENT || !end.path.has_filename()) failSystem("open");
    existing.reset();
  }
  if (end.descriptor || (existing && !S_ISREG(existing->st_mode))) {
    return std::make_shared<DirectSink>(path, sync);
  }
  return std::make_shared<AtomicFileSink>(path.string(), end.path, existing, sync);
}

}  // namespace

std::shared_ptr<Sink> openSink(const Output& output, bool sync) {
  const auto& to = Access::to(output);
  if (const auto* path = std::get_if<std::filesystem::path>(&to)) return Sink::toFile(*path, sync);
  if (const auto* stream = std::get_if<std::ostream*>(&to)) {
    return std::make_shared<StreamSink>(**stream);
  }
  const auto& sink = std::get<std::shared_ptr<Sink>>(to);
  if (!sink) fail(ErrorCode::InvalidArgument, "the Sink is null");
  return sink;
}

void BufferedSink::write(Bytes bytes) {
  constexpr std::size_t kWorthItsOwnCall = 256 * kKiB;
  const std::size_t toBoundary = kWorthItsOwnCall - position_ % kWorthItsOwnCall;
  position_ += bytes.size();
  if (bytes.size() >= kWorthItsOwnCall) {
    flush();
    sink_->write(bytes);
    return;
  }
  // Aligned writes fill the page cache in large pieces, which is faster to write and to read.
  if (bytes.size() >= toBoundary) {
    const Bytes head = bytes.first(toBoundary);
    buffer_.insert(buffer_.end(), head.begin(), head.end());
    flush();
    bytes = bytes.subspan(toBoundary);
  }
  buffer_.insert(buffer_.end(), bytes.begin(), bytes.end());
}

void BufferedSink::writeZeros(std::uint64_t count) {
  static constexpr std::array<std::byte, 4 * kKiB> kZeros{};
  for (; count > kZeros.size(); count -= kZeros.size()) write(kZeros);
  write({kZeros.data(), count});
}

void BufferedSink::commit() {
  flush();
  sink_->commit();
}

void BufferedSink::flush() {
  if (!buffer_.empty()) sink_->write(buffer_);
  buffer_.clear();
}

}  // namespace detail

std::shared_ptr<Sink> Sink::toFile(const std::filesystem::path& path, bool sync) {
  return detail::withContext(path.native(), [&] { return detail::openPath(path, sync); });
}

}  // namespace poppack
