#pragma once

#include <chrono>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "poppack/source.hpp"
#include "poppack/store.hpp"

// Files and cache entries on servers. Link poppack::remote. No message holds a password, a key or
// a query string. A failed request is Error(Io), with the errno that a file would give.
namespace poppack::remote {

/// What is left unset here comes from the environment variable named beside it.
struct Options {
  /// A request fails when the server has been all but silent for this long.
  /// POPPACK_REMOTE_TIMEOUT, in seconds; by default 30.
  std::optional<std::chrono::milliseconds> timeout{};
  /// How often a request is tried again after a passing failure. POPPACK_REMOTE_RETRIES; by
  /// default 4.
  std::optional<unsigned> retries{};
  /// Certificates to trust in place of the system's. For s3://, AWS_CA_BUNDLE; then CURL_CA_BUNDLE
  /// or SSL_CERT_FILE.
  std::filesystem::path caFile{};
  /// Called often during each read, on the thread that reads. Throw to give up.
  std::function<void()> onWait{};
};

/// The object at an http://, https:// or s3:// URL. Nothing is sent until the Source is first used.
/// It then keeps to that version of the object, and fails if that is replaced. Throws
/// Error(InvalidArgument) for a URL or a setting that makes no sense.
POPPACK_API std::shared_ptr<Source> open(std::string_view url, const Options& options = {});

struct StoreOptions {
  bool readOnly = false;
  /// For the whole of one get or put, and for the sum of what misses in a row take beyond a tenth
  /// of it. POPPACK_CACHE_REMOTE_TIMEOUT, in seconds; by default 5.
  std::optional<std::chrono::milliseconds> timeout{};
};

/// The Store at a redis://, valkey://, http://, https:// or s3:// URL, as CacheOptions::remote
/// opens it. It too connects only when it is used.
POPPACK_API std::shared_ptr<cache::Store> openStore(std::string_view url,
                                                    const StoreOptions& options = {});

/// Whether `text` is meant as a URL, well formed or not, and not as a path.
POPPACK_API bool isUrl(std::string_view text) noexcept;

/// A URL without its user, password and query string, or less of one that is unclear. Other text
/// stays as it is.
POPPACK_API std::string withoutSecrets(std::string_view text);

}  // namespace poppack::remote
