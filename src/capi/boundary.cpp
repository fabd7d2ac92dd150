#include "capi/boundary.hpp"

struct poppack_error {
  poppack::Error error;
};

namespace poppack::capi {
namespace {

// Made ahead of need, and never freed.
poppack_error outOfMemory{Error(ErrorCode::OutOfMemory, "out of memory")};

poppack_error* newError(ErrorCode code, const char* message) noexcept {
  try {
    return new poppack_error{
        Error(code, detail::printable(detail::shortened(message, detail::kLongestMessage)))};
  } catch (const std::bad_alloc&) {
    return &outOfMemory;
  }
}

void runTask(void* task) noexcept {
  const std::unique_ptr<std::function<void()>> owned(static_cast<std::function<void()>*>(task));
  (*owned)();
}

}  // namespace

poppack_error* currentError() {
  try {
    throw;
  } catch (const Error& error) {
    auto* made = new (std::nothrow) poppack_error{error};
    return made != nullptr ? made : &outOfMemory;
  } catch (const std::bad_alloc&) {
    return &outOfMemory;
  } catch (const std::exception& error) {
    return newError(ErrorCode::Io, error.what());
  } catch (...) {
    if (!std::current_exception()) throw;  // The thread is being cancelled.
    return newError(ErrorCode::Io, "a callback threw an exception");
  }
}

void throwIfError(poppack_error* error) {
  const std::unique_ptr<poppack_error, void (*)(poppack_error*)> owned(error, poppack_error_free);
  if (owned) throw Error(owned->error);
}

CallOptions callOptionsFrom(const poppack_call* call) {
  const poppack_call given = copyIn(call, "call");
  CallOptions options;
  if (given.should_stop != nullptr) {
    options.stop = [given] { return given.should_stop(given.user) != 0; };
  }
  if (given.on_progress != nullptr) {
    options.onProgress = [given](std::uint64_t done, std::uint64_t total) {
      given.on_progress(given.user, done, total);
    };
  }
  if (given.submit != nullptr) {
    options.executor = [given](std::function<void()> task) {
      given.submit(given.user, runTask, new std::function<void()>(std::move(task)));
    };
  }
  return options;
}

}  // namespace poppack::capi

using namespace poppack;
using namespace poppack::capi;

const char* poppack_version() { return libraryVersion().data(); }

void poppack_set_log(void (*log)(void* user, const char* message), void* user) {
  poppack_error_free(guarded([&] {
    if (log == nullptr) return setLogCallback(nullptr);
    setLogCallback(
        [log, user](std::string_view message) { log(user, std::string(message).c_str()); });
  }));
}

poppack_error* poppack_error_new(int32_t code, const char* message) {
  return newError(code == 0 ? ErrorCode::Io : static_cast<ErrorCode>(code),
                  message == nullptr ? "" : message);
}

int32_t poppack_error_code(const poppack_error* error) {
  return error == nullptr ? 0 : static_cast<int32_t>(error->error.code());
}

const char* poppack_error_message(const poppack_error* error) {
  return error == nullptr ? "" : error->error.what();
}

int32_t poppack_error_errno(const poppack_error* error) {
  return error == nullptr ? 0 : error->error.systemError().value();
}

void poppack_error_free(poppack_error* error) {
  if (error != &outOfMemory) delete error;
}
