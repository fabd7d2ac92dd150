// From a URL and the settings to a Source or a Store.

#include <algorithm>

#include "poppack/remote.hpp"
#include "remote/environment.hpp"
#include "remote/failure.hpp"
#include "remote/http_source.hpp"
#include "remote/stores.hpp"
#include "remote/url.hpp"

namespace poppack::remote {
namespace {

using namespace detail;
using namespace std::chrono_literals;

bool isOverHttp(const std::string& scheme) {
  return scheme == "http" || scheme == "https" || scheme == "s3";
}

std::chrono::milliseconds chooseTimeout(std::optional<std::chrono::milliseconds> option,
                                        const char* variable, std::chrono::milliseconds otherwise) {
  if (!option) return secondsVariable(variable, otherwise);
  if (*option <= 0ms) refuse("the timeout must be above zero");
  // Sums with the clock's time must not overflow.
  return std::min<std::chrono::milliseconds>(*option, std::chrono::years(1));
}

// Text that is no URL may be one that lacks its scheme, password and all.
auto namingTheUrl(std::string_view url, const auto& make) {
  try {
    return make(trimmed(url));
  } catch (const Error& error) {
    if (!isUrl(url)) throw;
    throw Error(error.code(), inQuotes(withoutSecrets(url)) + ": " + error.what());
  }
}

}  // namespace

std::shared_ptr<Source> open(std::string_view url, const Options& options) {
  return namingTheUrl(url, [&](std::string_view given) {
    if (!isOverHttp(schemeOf(given)))
      refuse("expected it to start with http://, https:// or s3://");
    Address address = addressOf(given);
    if (!options.caFile.empty()) address.caFile = options.caFile;
    return makeHttpSource(
        withoutSecrets(url), std::move(address),
        {.timeout = chooseTimeout(options.timeout, "POPPACK_REMOTE_TIMEOUT", 30s),
         .retries = options.retries ? *options.retries : countVariable("POPPACK_REMOTE_RETRIES", 4),
         .onWait = options.onWait});
  });
}

std::shared_ptr<cache::Store> openStore(std::string_view url, const StoreOptions& options) {
  return namingTheUrl(url, [&](std::string_view given) {
    const std::string scheme = schemeOf(given);
    if (scheme == "rediss") refuse("Redis over TLS is not supported");
    const bool isRedis = scheme == "redis" || scheme == "valkey";
    if (!isRedis && !isOverHttp(scheme)) {
      refuse("expected it to start with redis://, valkey://, http://, https:// or s3://");
    }
    const auto timeout = chooseTimeout(options.timeout, "POPPACK_CACHE_REMOTE_TIMEOUT", 5s);
    const auto make = isRedis ? makeRedisStore : makeHttpStore;
    return withMissBudget(make(given, {withoutSecrets(url), options.readOnly, timeout}), timeout);
  });
}

}  // namespace poppack::remote
