#include "cache/tiers/store_set.hpp"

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
    : warnings_(warnings),
      stores_(storesOf(options, warnings)),
      failed_(stores_.size()),
      refused_(stores_.size()) {}

void StoreSet::forEach(const std::function<void(Store&)>& use) {
  for (std::size_t i = 0; i < stores_.size(); ++i) tryAt(i, use);
}

void StoreSet::put(const Hash& id, Bytes file) {
  for (std::size_t i = 0; i < stores_.size(); ++i) {
    if (refused_[i]) continue;
    tryAt(i, [&](Store& store) {
      try {
        store.put(id, file);
      } catch (const Error& error) {
        const int cause = error.systemError().value();
        if (cause != EPERM && cause != EACCES && cause != ENOENT) throw;
        if (refused_[i].exchange(true)) return;
        warnings_.always("uploading no more to " + quote(store.name()) + ": " + currentFailure());
      }
    });
  }
}

void StoreSet::tryAt(std::size_t i, const std::function<void(Store&)>& use) {
  if (failed_[i]) return;
  std::string name = "a store";
  try {
    name = quote(stores_[i]->name());
    use(*stores_[i]);
  } catch (...) {
    const std::string failure = currentFailure();
    if (!failed_[i].exchange(true)) warnings_.always("going on without " + name + ": " + failure);
  }
}

}  // namespace poppack::cache::detail
