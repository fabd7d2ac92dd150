#pragma once

#include <filesystem>
#include <functional>
#include <string>

#include "poppack/cache.hpp"

namespace poppack::cache::detail {

inline constexpr const char* kNoHome =
    "there is no home directory: set POPPACK_CACHE_DIR to a path without ~";

/// `options` with the environment and the defaults filled in, and every path absolute. A variable
/// that makes no sense goes to `complain`.
CacheOptions resolveOptions(CacheOptions options,
                            const std::function<void(const std::string&)>& complain);

/// Where `popcache run --require-hits` wants the counts and the misses too, or else empty.
std::filesystem::path reportDirectory();

}  // namespace poppack::cache::detail
