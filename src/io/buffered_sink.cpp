#include "io/buffered_sink.hpp"

#include <array>

#include "support/access.hpp"

namespace poppack::detail {

BufferedSink::BufferedSink(std::shared_ptr<Sink> sink)
    : sink_(std::move(sink)), builtIn_(Access::asBuiltIn(*sink_)) {}

void BufferedSink::write(Bytes bytes) {
  if (bytes.size() < kWorthItsOwnCall || !run_.empty()) {
    writeCopy(bytes);
    return;
  }
  flush();
  position_ += bytes.size();
  sink_->write(bytes);
}

Bytes BufferedSink::writeCopy(Bytes bytes) {
  if (!run_.empty()) {
    const MutableBytes place = run_.subspan(position_ - runStart_, bytes.size());
    if (place.data() != bytes.data()) copyBytes(bytes, place.data());
    position_ += bytes.size();
    return place;
  }
  passOnAligned();
  buffer_.insert(buffer_.end(), bytes.begin(), bytes.end());
  position_ += bytes.size();
  return Bytes(buffer_).last(bytes.size());
}

void BufferedSink::writeZeros(std::uint64_t count) {
  static constexpr std::array<std::byte, 4 * kKiB> kZeros{};
  for (; count > kZeros.size(); count -= kZeros.size()) write(kZeros);
  write({kZeros.data(), count});
}

// The end of the file is never reserved. ext4 starts to flush a file that replaces another only if
// some of its space is still to be allocated.
void BufferedSink::commit() {
  flush();
  sink_->commit();
}

bool BufferedSink::reserveUpTo(std::uint64_t end) {
  passOnAligned();
  const std::uint64_t last = alignDown(end, kRunSize);
  if (!canReserve() || last <= firstHeld()) return false;
  const std::optional<std::uint64_t> offset = builtIn_->reserve(last - firstHeld());
  nextReserved_ = offset.value_or(0);
  return offset.has_value();
}

void BufferedSink::beginRun(MutableBytes memory) {
  runStart_ = firstHeld();
  run_ = memory.subspan(runStart_ % kRunSize);
  copyBytes(buffer_, run_.data());
}

BufferedSink::Run BufferedSink::endRun() {
  Bytes taken = std::exchange(run_, {}).first(position_ - runStart_);
  const std::uint64_t end = std::max(alignDown(position_, kRunSize), runStart_);
  const Run run{nextReserved_, takeFront(taken, end - runStart_)};
  nextReserved_ += run.bytes.size();
  buffer_.assign(taken.begin(), taken.end());
  return run;
}

void BufferedSink::passOnAligned() {
  if (firstHeld() >= alignDown(position_, kWorthItsOwnCall)) return;
  const std::uint64_t end = alignDown(position_, canReserve() ? kRunSize : kWorthItsOwnCall);
  if (firstHeld() >= end) return;
  const Bytes aligned = Bytes(buffer_).first(end - firstHeld());
  if (const auto offset = canReserve() ? builtIn_->reserve(aligned.size()) : std::nullopt) {
    builtIn_->writeAt(*offset, aligned);
  } else {
    sink_->write(aligned);
  }
  buffer_.erase(buffer_.begin(), buffer_.begin() + static_cast<std::ptrdiff_t>(aligned.size()));
}

void BufferedSink::flush() {
  if (!buffer_.empty()) sink_->write(buffer_);
  buffer_.clear();
}

}  // namespace poppack::detail
