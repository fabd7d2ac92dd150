#pragma once

#include <chrono>
#include <optional>

#include "io/file_source.hpp"
#include "poppack/sink.hpp"

namespace poppack::detail {

/// A Sink of the library's own, as opposed to a user's.
class BuiltInSink : public Sink {
 public:
  /// Says that the bytes are a rewrite of `input`. If commit() would replace that very file, this
  /// keeps appends away from it until then, since they would be lost. Throws Error(Conflict) if one
  /// has come already.
  virtual void protectInput(const FileSource& /*input*/,
                            std::chrono::milliseconds /*lockTimeout*/) {}

  /// Whether commit() would put the bytes in place of this file.
  virtual bool replaces(const os::FileId& /*file*/) const { return false; }

  /// Whether reserve() may succeed.
  virtual bool canReserve() const noexcept { return false; }
  /// Sets aside the next `size` bytes for writeAt(), and gives the offset of the first. write()
  /// goes on after them. Gives nothing, and changes nothing, where bytes must come in order.
  virtual std::optional<std::uint64_t> reserve(std::uint64_t /*size*/) { return std::nullopt; }
  /// Writes bytes that were reserved. Several threads may call it at once.
  virtual void writeAt(std::uint64_t /*offset*/, Bytes /*bytes*/) const {}

 private:
  BuiltInSink* asBuiltInSink() noexcept final { return this; }
};

}  // namespace poppack::detail
