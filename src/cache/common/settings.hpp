#pragma once

#include <filesystem>
#include <functional>
#include <string>

#include "poppack/cache.hpp"

namespace poppack::cache::detail {

inline constexpr const char* kNoHome =
    "there is no home directory: set POPPACK_CACHE_DIR to a path without ~";

/// `options` with the environment and the defaults filled in, and every path absolute. Its
/// `signingKey` is a Signer, which its `trustedKeys` accept. What makes no sense goes to
/// `complain`.
CacheOptions resolveOptions(CacheOptions options,
                            const std::function<void(const std::string&)>& complain);

/// Where this user's LocalKey is kept. Empty if there is no home directory.
std::filesystem::path localKeyFile();

/// Where `popcache run --require-hits` wants the counts and the misses too, or else empty.
std::filesystem::path reportDirectory();

}  // namespace poppack::cache::detail
