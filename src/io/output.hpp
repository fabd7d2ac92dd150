#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "base/access.hpp"
#include "base/bytes.hpp"
#include "poppack/sink.hpp"

namespace poppack::detail {

/// `sync` and `atomic` apply to a path. Errors name the output.
std::shared_ptr<Sink> openSink(const Output& output, bool sync, bool atomic);

/// Gathers small writes into large ones, and passes large ones straight on.
class BufferedSink {
 public:
  /// Bytes of this size or more are passed on where they lie.
  static constexpr std::size_t kWorthItsOwnCall = 256 * kKiB;

  explicit BufferedSink(std::shared_ptr<Sink> sink) : sink_(std::move(sink)) {}

  bool isBuiltIn() const noexcept { return Access::asBuiltIn(*sink_) != nullptr; }
  /// How many bytes have been taken.
  std::uint64_t position() const noexcept { return position_; }

  void write(Bytes bytes);
  /// Takes bytes that are not worth their own call. Gives its copy, which lasts until the next
  /// call.
  Bytes writeCopy(Bytes bytes);
  void writeZeros(std::uint64_t count);
  void commit();

 private:
  void flush();

  std::shared_ptr<Sink> sink_;
  std::vector<std::byte> buffer_;
  std::uint64_t position_ = 0;
};

}  // namespace poppack::detail
