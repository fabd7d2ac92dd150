#include <set>

#include "cache/common/warnings.hpp"
#include "cache/signing.hpp"
#include "cache/tiers/read_only_tiers.hpp"
#include "cache/tiers/store_set.hpp"
#include "poppack/cache_upkeep.hpp"

namespace poppack::cache {
namespace detail {
namespace {

class Pusher {
 public:
  Pusher(const CacheOptions& options, bool signs)
      : warnings_(options.onWarning),
        signing_(options, warnings_),
        signs_(signs),
        stores_(options.stores) {
    if (options.readOnly || options.remoteReadOnly || options.disabled) {
      throw Error(ErrorCode::InvalidState, "the cache is read-only or disabled");
    }
    stores_.push_back(remoteOf(options));
    std::erase(stores_, nullptr);
    if (stores_.empty())
      throw Error(ErrorCode::InvalidArgument, "the cache has no remote to push to");
    if (signs && !(signing_.trust() && signing_.canShare())) {
      throw Error(ErrorCode::InvalidArgument, "signing needs the cache's signing key");
    }
  }

  void pushAll(const EntryCollection& collection) {
    for (const ListedEntry& entry : collection.list()) {
      if (pushed_.contains(entry.id)) continue;
      const std::optional<View> file = fileToShare(collection, entry.id);
      if (!file) continue;
      pushed_.insert(entry.id);
      for (const std::shared_ptr<Store>& store : stores_) {
        poppack::detail::withContext(quote(store->name()),
                                     [&] { pushOne(*store, entry.id, *file); });
      }
    }
  }

  const Pushed& counts() const { return counts_; }

 private:
  bool isGood(const View& file, const Hash& id) const {
    try {
      checkEntry(file, id, "", signing_.trust());
      return true;
    } catch (const Error&) {
      rethrowIfStopped();
      return false;
    }
  }

  // Nothing if it has been evicted since it was listed, or others would refuse it.
  std::optional<View> fileToShare(const EntryCollection& collection, const Hash& id) {
    try {
      std::optional<View> file = collection.read(id);
      if (!file || isGood(*file, id)) return file;
      checkEntry(*file, id, collection.nameOf(id), signs_ ? nullptr : signing_.trust());
      file = signing_.forSharing(*file);
      if (file) return file;
    } catch (const Error& error) {
      rethrowIfStopped();
      if (error.code() == ErrorCode::Io || error.code() == ErrorCode::OutOfMemory) throw;
      logWarning(std::string("not pushed: ") + error.what());
    }
    counts_.skipped += stores_.size();
    return std::nullopt;
  }

  void pushOne(Store& store, const Hash& id, const View& file) {
    if (const std::optional<View> there = store.get(id); there && isGood(*there, id)) {
      ++counts_.present;
    } else {
      store.put(id, file);
      ++counts_.uploaded;
    }
  }

  Warnings warnings_;
  Signing signing_;
  bool signs_;
  std::vector<std::shared_ptr<Store>> stores_;
  std::set<Hash> pushed_;
  Pushed counts_;
};

}  // namespace
}  // namespace detail

Pushed push(const Cache& cache, std::span<const std::filesystem::path> places,
            const PushOptions& options) {
  detail::Pusher pusher(cache.options(), options.sign);
  for (const std::filesystem::path& place : places) pusher.pushAll(*detail::openCollection(place));
  return pusher.counts();
}

}  // namespace poppack::cache
