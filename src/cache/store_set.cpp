#include "cache/store_set.hpp"

#include "poppack/remote.hpp"

namespace poppack::cache::detail {
namespace {

std::vector<std::shared_ptr<Store>> storesOf(const CacheOptions& options, Warnings& warnings) {
  if (options.disabled) return {};
  std::vector<std::shared_ptr<Store>> stores = options.stores;
  std::erase(stores, nullptr);
  if (options.remote.empty()) return stores;
  try {
    stores.push_back(remote::openStore(
        options.remote, {.readOnly = options.remoteReadOnly, .timeout = options.remoteTimeout}));
  } catch (const Error& error) {
    warnings.always(std::string("cannot use the remote: ") + error.what());
  }
  return stores;
}

}  // namespace

StoreSet::StoreSet(const CacheOptions& options, Warnings& warnings)
    : warnings_(warnings), stores_(storesOf(options, warnings)), failed_(stores_.size()) {}

void StoreSet::forEach(const std::function<void(Store&)>& use) {
  for (std::size_t i = 0; i < stores_.size(); ++i) {
    if (failed_[i]) continue;
    std::string name = "a store";
    try {
      name = inQuotes(stores_[i]->name());
      use(*stores_[i]);
    } catch (...) {
      const std::string failure = currentFailure();
      if (failed_[i].exchange(true)) continue;
      warnings_.always("going on without " + name.append(": ").append(failure));
    }
  }
}

}  // namespace poppack::cache::detail
