#pragma once

#include "poppack/store.hpp"
#include "remote/common/store_settings.hpp"

namespace poppack::remote::detail {

/// See spec/cache.md for where it keeps an entry.
std::shared_ptr<cache::Store> makeRedisStore(std::string_view url, StoreSettings settings);

}  // namespace poppack::remote::detail
