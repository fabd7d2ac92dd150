// From a URL and the settings to a Source or a Store.

#include <algorithm>

#include "os/environment.hpp"
#include "poppack/remote.hpp"
#include "remote/budgeted_store.hpp"
#include "remote/common/failure.hpp"
#include "remote/http/http_source.hpp"
#include "remote/http/http_store.hpp"
#include "remote/redis/redis_store.hpp"
#include "remote/s3/s3_address.hpp"
#include "remote/url/url.hpp"

namespace poppack::remote {
namespace {

using namespace detail;
using namespace std::chrono_literals;

bool isOverHttp(const std::string& scheme) {
  return scheme == "http" || scheme == "https" || scheme == "s3";
}

Address addressOf(std::string_view url) {
  return schemeOf(url) == "s3" ? s3Address(url) : httpAddress(url);
}

std::chrono::milliseconds chooseTimeout(std::optional<std::chrono::milliseconds> option,
                                        const char* variable, std::chrono::milliseconds otherwise) {
  if (!option) return os::secondsVariable(variable).value_or(otherwise);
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
    throw Error(error.code(), quote(withoutSecrets(url)) + ": " + error.what());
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
         .retries = options.retries ? *options.retries
                                    : os::wholeNumberVariable("POPPACK_REMOTE_RETRIES").value_or(4),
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
    const StoreSettings settings{withoutSecrets(url), options.readOnly, timeout};
    return withMissBudget(
        isRedis ? makeRedisStore(given, settings) : makeHttpStore(addressOf(given), settings),
        timeout);
  });
}

}  // namespace poppack::remote
