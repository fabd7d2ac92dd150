#pragma once

#include <concepts>
#include <filesystem>
#include <iosfwd>
#include <memory>
#include <string>
#include <variant>

#include "poppack/buffer.hpp"

namespace poppack {

namespace detail {
class BuiltInSink;
}  // namespace detail

/// Where bytes go, in order: implement it to save to your own storage. It is only ever called on
/// the thread that calls the Writer.
class POPPACK_API Sink {
 public:
  /// The Sink that a Writer uses for a path. A regular file appears at commit(), whole, or never;
  /// one that it replaces keeps its mode, and stays intact for those who have it open. Symbolic
  /// links are followed. A device, a FIFO or /dev/stdout is written as the bytes come. With `sync`,
  /// commit() returns only when the file is on the disk.
  /// For `atomic`, see WriterOptions::atomic.
  static std::shared_ptr<Sink> toFile(const std::filesystem::path& path, bool sync = false,
                                      bool atomic = true);

  virtual ~Sink() = default;

  /// What error messages call it.
  virtual std::string name() const = 0;
  /// Takes all of `bytes`, or throws. An Error need only give the cause: a Writer adds the name.
  virtual void write(Bytes bytes) = 0;
  /// Called once, after the last write, and only if all went well.
  virtual void commit() = 0;

 private:
  friend struct detail::Access;
  virtual detail::BuiltInSink* asBuiltInSink() noexcept { return nullptr; }
};

/// Somewhere to write: a path, a Sink, or an ostream, which must outlive its Writer.
class Output {
 public:
  template <std::convertible_to<std::filesystem::path> P>
  Output(const P& path) : to_(std::filesystem::path(path)) {}
  template <std::derived_from<Sink> S>
  Output(std::shared_ptr<S> sink) : to_(std::shared_ptr<Sink>(std::move(sink))) {}
  Output(std::ostream& stream) : to_(&stream) {}

 private:
  friend struct detail::Access;
  std::variant<std::filesystem::path, std::shared_ptr<Sink>, std::ostream*> to_;
};

}  // namespace poppack
