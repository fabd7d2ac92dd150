#include <cstdlib>

#include "faults/operations.hpp"

#ifdef POPPACK_WITH_REMOTE
#include "poppack/cache.hpp"
#include "poppack/remote.hpp"

namespace poppack::test {
namespace {

std::string serverSetting(const char* name) { return std::getenv(name); }

// `way` is a prefix from nginx.conf.
Operation copyingFromAServer(const std::string& way) {
  writeFile(fs::path(serverSetting("HTTP_ROOT")) / "swept.pop",
            fileOf([](Writer& out) { out.addOpaque({.name = "a"}, prose(80'000)); }));
  const std::string url = serverSetting("HTTP_URL") + way + "/swept.pop";
  return onFile("old", [url](const fs::path& path) {
    repack(Reader(remote::open(url, {.retries = 0})), path);
  });
}

Operation fetchingAnEntry(const std::string& url) {
  static const cache::Key kKey{{"swept", 1}};
  const auto cacheOf = [](const fs::path& folder, const std::string& remote) {
    return cache::Cache({.directory = folder / "cache",
                         .remote = remote,
                         .onWarning = [](std::string_view) {},
                         .trustRemote = true});
  };
  cacheOf(TempDir().path(), url).replace(kKey, "shared"sv);
  const auto isLocal = [cacheOf](const fs::path& folder) {
    return cacheOf(folder, "").peek(kKey).has_value();
  };
  return {.prepare = [](const fs::path&) {},
          .run =
              [=](const fs::path& folder) {
                const auto entry = cacheOf(folder, url).get(kKey);
                if (entry && text(entry->binary()) != "shared") throw std::logic_error("wrong");
                return entry && isLocal(folder);
              },
          .observe = [isLocal](const fs::path& folder) { return isLocal(folder) ? "hit" : "miss"; },
          .absorbsIoErrors = true};
}

}  // namespace

// They exist only within tests/servers/servers.py.
Operations remoteOperations() {
  if (std::getenv("HTTP_ROOT") == nullptr) return {};
  return {{"RemoteRanges", [] { return copyingFromAServer(""); }},
          {"RemoteWhole", [] { return copyingFromAServer("/no-ranges"); }},
          {"RemoteRedis", [] { return fetchingAnEntry(serverSetting("REDIS_URL")); }}};
}

}  // namespace poppack::test

#else

poppack::test::Operations poppack::test::remoteOperations() { return {}; }

#endif
