#include "io/output.hpp"

#include <array>

#include "base/access.hpp"
#include "base/fail.hpp"
#include "io/atomic_file_sink.hpp"
#include "io/unbuffered_sinks.hpp"
#include "os/paths.hpp"

namespace poppack {
namespace detail {
namespace {

std::shared_ptr<Sink> openPath(const std::filesystem::path& path, bool sync, bool atomic) {
  const os::LinkEnd end = os::followLinks(path);
  const std::optional<os::FileStatus> existing = os::statusOf(path);
  if (!existing && (errno != ENOENT || !end.path.has_filename())) failSystem("open");
  if (end.descriptor || (existing && existing->type != os::FileType::Regular)) {
    return makeDeviceSink(path, sync);
  }
  if (!atomic) return makeOverwritingSink(path, sync);
  return std::make_shared<AtomicFileSink>(path.string(), end.path, existing, sync);
}

}  // namespace

std::shared_ptr<Sink> openSink(const Output& output, bool sync, bool atomic) {
  const auto& to = Access::to(output);
  if (const auto* path = std::get_if<std::filesystem::path>(&to))
    return Sink::toFile(*path, sync, atomic);
  if (const auto* stream = std::get_if<std::ostream*>(&to)) return makeStreamSink(**stream);
  const auto& sink = std::get<std::shared_ptr<Sink>>(to);
  if (!sink) fail(ErrorCode::InvalidArgument, "the Sink is null");
  return sink;
}

void BufferedSink::write(Bytes bytes) {
  if (bytes.size() < kWorthItsOwnCall) {
    writeCopy(bytes);
    return;
  }
  flush();
  position_ += bytes.size();
  sink_->write(bytes);
}

Bytes BufferedSink::writeCopy(Bytes bytes) {
  // Aligned writes fill the page cache in large pieces, which is faster to write and to read.
  if (const std::size_t pastBoundary = position_ % kWorthItsOwnCall;
      buffer_.size() > pastBoundary) {
    const auto boundary = buffer_.end() - static_cast<std::ptrdiff_t>(pastBoundary);
    sink_->write(std::span(buffer_.begin(), boundary));
    buffer_.erase(buffer_.begin(), boundary);
  }
  buffer_.insert(buffer_.end(), bytes.begin(), bytes.end());
  position_ += bytes.size();
  return Bytes(buffer_).last(bytes.size());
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

std::shared_ptr<Sink> Sink::toFile(const std::filesystem::path& path, bool sync, bool atomic) {
  return detail::withContext(path.native(), [&] { return detail::openPath(path, sync, atomic); });
}

}  // namespace poppack
