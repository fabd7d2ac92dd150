#include "capi/handles.hpp"
#include "capi/keys.hpp"
#include "poppack/cache.hpp"
#include "poppack/sign.hpp"

struct poppack_cache {
  poppack::cache::Cache cache;
};

using namespace poppack;
using namespace poppack::capi;

namespace {

cache::CacheOptions cacheOptionsFrom(const poppack_cache_options& given) {
  cache::CacheOptions options{.version = textOf(given.version),
                              .directory = textOf(given.directory),
                              .remote = textOf(given.remote),
                              .remoteReadOnly = given.remote_read_only != 0,
                              .signingKey = std::filesystem::path(textOf(given.signing_key_file)),
                              .readOnly = given.read_only != 0,
                              .disabled = given.disabled != 0,
                              .trustRemote = given.trust_remote != 0};
  for (const char* place : arrayOf(given.search_path, given.search_path_count, "search_path")) {
    options.searchPath.emplace_back(&required(place, "a place in search_path"));
  }
  if (given.trusted_keys_file != nullptr)
    options.trustedKeys = sign::TrustedKeys{given.trusted_keys_file};
  if (given.signer != nullptr && given.signing_key_file != nullptr) {
    fail(ErrorCode::InvalidArgument, "give signer or signing_key_file, but not both");
  }
  if (given.signer != nullptr) options.signingKey = signerFrom(given.signer);
  if (given.max_bytes != 0) options.maxBytes = given.max_bytes;
  if (given.max_entries != 0) options.maxEntries = given.max_entries;
  using std::chrono::milliseconds;
  if (given.lock_timeout_ms != 0) options.lockTimeout = milliseconds(given.lock_timeout_ms);
  if (given.remote_timeout_ms != 0) options.remoteTimeout = milliseconds(given.remote_timeout_ms);
  if (given.remote_lease_ms != 0) options.remoteLease = milliseconds(given.remote_lease_ms);
  return options;
}

// An empty key is far more likely a slip than a wish to share one entry among all compiles.
cache::Key keyFrom(poppack_text json) {
  if (json.size == 0) fail(ErrorCode::InvalidArgument, "key: expected a JSON object");
  return attributesFrom(json, "key");
}

cache::Content contentOf(poppack_compile compile, void* user) {
  return [compile, user](Writer& writer) {
    poppack_writer lent{std::nullopt, &writer};
    throwIfError(compile(user, &lent));
  };
}

}  // namespace

poppack_error* poppack_cache_open(const poppack_cache_options* options, const poppack_call* call,
                                  poppack_cache** cache) {
  return giving(cache, "cache", call, [&] {
    return new poppack_cache{cache::Cache(cacheOptionsFrom(copyIn(options, "options")))};
  });
}

void poppack_cache_free(poppack_cache* cache) { delete cache; }

poppack_error* poppack_cache_get(const poppack_cache* cache, poppack_text key,
                                 poppack_compile compile, void* user, const poppack_call* call,
                                 poppack_reader** entry, int32_t* was_hit) {
  if (was_hit != nullptr) *was_hit = 0;
  return giving(entry, "entry", call, [&]() -> poppack_reader* {
    const cache::Cache& own = required(cache, "cache").cache;
    const std::optional<cache::Entry> found =
        compile == nullptr ? own.get(keyFrom(key))
                           : own.getOrCompile(keyFrom(key), contentOf(compile, user));
    if (!found) return nullptr;
    if (was_hit != nullptr && found->wasHit()) *was_hit = 1;
    return new poppack_reader(found->reader());
  });
}

poppack_error* poppack_cache_put(const poppack_cache* cache, poppack_text key,
                                 poppack_compile compile, void* user, const poppack_call* call) {
  return guarded(call, [&] {
    if (compile == nullptr) fail(ErrorCode::InvalidArgument, "compile is NULL");
    required(cache, "cache").cache.replace(keyFrom(key), contentOf(compile, user));
  });
}
