#include "support/call_context.hpp"

#include <atomic>
#include <exception>

#include "support/fail.hpp"

namespace poppack {
namespace detail {

namespace {
// Made ahead of need, since copying an Error allocates nothing.
const Error kNoMemory(ErrorCode::OutOfMemory, "out of memory");
}  // namespace

struct StopState {
  const std::function<bool()>& isRequested;
  StopState* outer;
  std::atomic<bool> isClaimed = false;  // By the one thread that may set `thrown`.
  std::atomic<bool> isStopped = false;
  std::exception_ptr thrown{};

  void stop(std::exception_ptr cause) {
    if (isClaimed.exchange(true)) return;
    thrown = std::move(cause);
    isStopped = true;
  }
};

CallContext& callContext() noexcept {
  thread_local CallContext context;
  return context;
}

bool pollStop() {
  for (StopState* state = callContext().stop; state != nullptr; state = state->outer) {
    try {
      if (!state->isStopped && state->isRequested()) state->stop(nullptr);
    } catch (...) {
      if (!std::current_exception()) throw;  // The thread itself is being cancelled.
      state->stop(std::current_exception());
    }
    if (state->isStopped) return true;
  }
  return false;
}

void throwIfStopped() {
  if (pollStop()) rethrowIfStopped();
}

void rethrowIfStopped() {
  for (const StopState* state = callContext().stop; state != nullptr; state = state->outer) {
    if (!state->isStopped) continue;
    if (state->thrown && !callContext().isWorker) std::rethrow_exception(state->thrown);
    fail(ErrorCode::Cancelled, "cancelled");
  }
}

Error currentFailure() {
  rethrowIfStopped();
  try {
    throw;
  } catch (const Error& error) {
    return error;
  } catch (const std::bad_alloc&) {
    return kNoMemory;
  } catch (const std::exception& error) {
    return {ErrorCode::Io, printable(error.what())};
  } catch (...) {
    if (!std::current_exception()) throw;  // The thread itself is being cancelled.
    return {ErrorCode::Io, "it threw an unknown exception"};
  }
}

}  // namespace detail

struct CallScope::State {
  explicit State(CallOptions given)
      : options(std::move(given)),
        stop{options.stop.isRequested_, detail::callContext().stop},
        applied(overlaid(detail::callContext())) {}

  detail::CallContext overlaid(detail::CallContext context) {
    if (stop.isRequested) context.stop = &stop;
    if (options.executor) context.executor = &options.executor;
    if (options.onProgress) context.onProgress = &options.onProgress;
    if (options.allocator) context.allocator = &options.allocator;
    return context;
  }

  const CallOptions options;
  detail::StopState stop;
  detail::ContextOverride applied;
};

CallScope::CallScope(CallOptions options) : state_(std::make_unique<State>(std::move(options))) {}

CallScope::~CallScope() = default;

}  // namespace poppack
