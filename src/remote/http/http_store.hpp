#pragma once

#include "poppack/store.hpp"
#include "remote/common/store_settings.hpp"
#include "remote/http/address.hpp"

namespace poppack::remote::detail {

/// See spec/cache.md for where it keeps an entry.
std::shared_ptr<cache::Store> makeHttpStore(Address address, StoreSettings settings);

}  // namespace poppack::remote::detail
