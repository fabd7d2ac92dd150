#include "base/call_context.hpp"
#include "base/fail.hpp"
#include "container/signing.hpp"
#include "os/environment.hpp"

namespace poppack {
namespace {

detail::KeyLoader keyLoader = nullptr;

Trust keysListedIn(const std::string& list) {
  const std::vector<std::string> files = os::splitPathList(list);
  if (files.empty()) detail::fail(ErrorCode::InvalidArgument, "it is set, but names no key");
  if (keyLoader == nullptr) {
    detail::fail(ErrorCode::Unsupported, "this program was linked without poppack::sign");
  }
  return keyLoader(files);
}

}  // namespace

void detail::setKeyLoader(KeyLoader loader) noexcept { keyLoader = loader; }

Trust trustOfProcess() {
  const std::optional<std::string> list = os::variable("POPPACK_TRUSTED_KEYS");
  if (!list) return nullptr;
  try {
    return keysListedIn(*list);
  } catch (const Error& error) {
    detail::rethrowIfStopped();
    if (error.code() == ErrorCode::OutOfMemory) throw;
    return [error](const Reader& /*file*/) -> Approval {
      detail::fail(ErrorCode::Untrusted, "POPPACK_TRUSTED_KEYS trusts nothing: ", error.what());
    };
  }
}

}  // namespace poppack
