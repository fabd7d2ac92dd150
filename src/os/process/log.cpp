#include "poppack/log.hpp"

#include <memory>

#include "os/process/fork_safe.hpp"
#include "support/text.hpp"

namespace poppack {
namespace {

using Callback = std::function<void(std::string_view)>;

os::Replaceable<std::shared_ptr<const Callback>> currentCallback;

}  // namespace

void setLogCallback(Callback callback) {
  currentCallback.set(callback ? std::make_shared<const Callback>(std::move(callback)) : nullptr);
}

void logWarning(std::string_view message) noexcept {
  try {
    if (const auto callback = currentCallback.get()) {
      (*callback)(detail::printable(detail::shortened(message, detail::kLongestMessage)));
    }
  } catch (...) {
    // A warning must not fail the call that it is about.
  }
}

}  // namespace poppack
