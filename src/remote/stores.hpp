#pragma once

#include <chrono>
#include <memory>

#include "poppack/store.hpp"

// See spec/cache.md for where each keeps an entry.
namespace poppack::remote::detail {

struct StoreSettings {
  std::string name;
  bool readOnly;
  std::chrono::milliseconds timeout;
};

std::shared_ptr<cache::Store> makeHttpStore(std::string_view url, StoreSettings settings);
std::shared_ptr<cache::Store> makeRedisStore(std::string_view url, StoreSettings settings);

/// The same store, but the miss that spends its MissBudget is an error.
std::shared_ptr<cache::Store> withMissBudget(std::shared_ptr<cache::Store> store,
                                             std::chrono::milliseconds timeout);

}  // namespace poppack::remote::detail
