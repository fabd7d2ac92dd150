#include "poppack/log.hpp"

#include <memory>
#include <mutex>

#include "base/text.hpp"

namespace poppack {
namespace {

using Callback = std::function<void(std::string_view)>;

std::mutex callbackMutex;
std::shared_ptr<const Callback> currentCallback;

}  // namespace

void setLogCallback(Callback callback) {
  auto shared = callback ? std::make_shared<const Callback>(std::move(callback)) : nullptr;
  const std::lock_guard lock(callbackMutex);
  currentCallback.swap(shared);
}

void logWarning(std::string_view message) noexcept {
  std::unique_lock lock(callbackMutex);
  const auto callback = currentCallback;
  lock.unlock();
  try {
    if (callback) (*callback)(detail::printable(message));
  } catch (...) {
    // A warning must not fail the call that it is about.
  }
}

}  // namespace poppack
