#pragma once

#include <chrono>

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

 private:
  BuiltInSink* asBuiltInSink() noexcept final { return this; }
};

}  // namespace poppack::detail
