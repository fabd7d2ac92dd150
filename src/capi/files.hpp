#pragma once

#include "capi/boundary.hpp"
#include "capi/keys.hpp"

// The C API's inputs and outputs, and the options for them.
namespace poppack::capi {

/// Sees that an input's `release` is called, even if it is never used. Make it before anything that
/// can fail.
class OwnedInput {
 public:
  explicit OwnedInput(const poppack_input* given) noexcept;
  OwnedInput(const OwnedInput&) = delete;
  OwnedInput& operator=(const OwnedInput&) = delete;
  ~OwnedInput();

  /// Call it once.
  Input take();

 private:
  const poppack_input* given_;
  bool mustRelease_;
};

Output outputFrom(const poppack_output* output, const WriterOptions& options);
/// Refuses NULL and a URL.
const char* localPath(const char* location, const char* action);

ReaderOptions readerOptionsFrom(const poppack_read_options* options);
WriterOptions writerOptionsFrom(const poppack_write_options& options);

}  // namespace poppack::capi
