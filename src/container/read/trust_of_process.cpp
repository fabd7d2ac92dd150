#include "os/files/paths.hpp"
#include "os/process/environment.hpp"
#include "support/call_context.hpp"
#include "support/fail.hpp"
#include "support/path_text.hpp"
#include "support/signing.hpp"

namespace poppack {
namespace {

detail::KeyLoader offeredLoader{};

constexpr const char* kVariable = "POPPACK_TRUSTED_KEYS";

// Otherwise a program that enters a download's folder would trust the key that came with it.
struct InheritedSetting {
  std::optional<std::string> list = os::variable(kVariable);
  std::filesystem::path folder = list ? os::absolutePath(".") : "";
};

const InheritedSetting& inheritedSetting() {
  static const auto* const kSetting = new InheritedSetting;  // Outlasts other statics' destructors.
  return *kSetting;
}

Trust keysListedIn(const std::string& list) {
  std::vector<std::string> files = os::splitPathList(list);
  if (const InheritedSetting& inherited = inheritedSetting(); inherited.list == list) {
    const std::filesystem::path folder = inherited.folder.empty() ? "/dev/null" : inherited.folder;
    // libstdc++ does not know that a server's path on Windows is absolute.
    for (std::string& file : files) {
      const std::filesystem::path path = toPath(file);
      if (!toText(path).starts_with("//")) file = toText(folder / path);
    }
  }
  if (files.empty()) detail::fail(ErrorCode::InvalidArgument, "it is set, but names no key");
  return detail::keyLoader().trust(files, nullptr);
}

}  // namespace

void detail::setKeyLoader(const KeyLoader& loader) {
  offeredLoader = loader;
  inheritedSetting();
}

const detail::KeyLoader& detail::keyLoader() {
  if (offeredLoader.trust != nullptr) return offeredLoader;
  fail(ErrorCode::Unsupported, "this program was linked without poppack::sign");
}

Trust trustOfProcess() {
  const std::optional<std::string> list = os::variable(kVariable);
  if (!list) return nullptr;
  const auto trustNothing = [](const Error& error) -> Trust {
    if (error.code() == ErrorCode::OutOfMemory) throw Error(error);
    return [error](const Reader& /*file*/) -> Approval {
      detail::fail(ErrorCode::Untrusted, "POPPACK_TRUSTED_KEYS trusts nothing: {}", error.what());
    };
  };
  return detail::tolerating([&] { return keysListedIn(*list); }, trustNothing);
}

}  // namespace poppack
