#pragma once

#include <chrono>

#include "poppack/call.hpp"

// What the CallScopes of a thread ask of the library. It is this low because system calls wait too.
namespace poppack::detail {

struct StopState;

/// Null where nothing was asked. The pointers belong to the scopes.
struct CallContext {
  StopState* stop = nullptr;
  const decltype(CallOptions::executor)* executor = nullptr;
  const decltype(CallOptions::onProgress)* onProgress = nullptr;
  const decltype(CallOptions::allocator)* allocator = nullptr;
  bool isWorker = false;  ///< Whether this thread only helps the one that made the call.
};

POPPACK_API CallContext& callContext() noexcept;

/// Gives this thread another context while it lives.
class ContextOverride {
 public:
  explicit ContextOverride(const CallContext& context) noexcept
      : before_(std::exchange(callContext(), context)) {}
  ContextOverride(const ContextOverride&) = delete;
  ContextOverride& operator=(const ContextOverride&) = delete;
  ~ContextOverride() { callContext() = before_; }

 private:
  CallContext before_;
};

/// For calls that the library makes for itself, which get neither the caller's allocator nor its
/// progress.
struct InternalCalls : ContextOverride {
  InternalCalls() noexcept
      : ContextOverride({callContext().stop, callContext().executor, nullptr, nullptr,
                         callContext().isWorker}) {}
};

/// For work that must go on after a stop, such as cleaning up.
struct IgnoredStop : ContextOverride {
  IgnoredStop() noexcept : ContextOverride({.executor = callContext().executor}) {}
};

/// A wait that can be cancelled asks this often.
inline constexpr std::chrono::milliseconds kStopPollInterval(10);

/// Asks the caller. A stop lasts, so the other threads of the call see it too.
POPPACK_API bool pollStop();

/// Throws if pollStop() is true. Code that swallows errors calls it first, so that a stop is never
/// taken for damage.
POPPACK_API void throwIfStopped();

/// The same without asking, for a stop that has been seen already.
POPPACK_API void rethrowIfStopped();

}  // namespace poppack::detail
