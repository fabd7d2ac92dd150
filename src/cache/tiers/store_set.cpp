#include "cache/tiers/store_set.hpp"

#include "poppack/remote.hpp"

namespace poppack::cache::detail {
namespace {

bool isRefusal(const Error& error) {
  const int cause = error.systemError().value();
  return cause == EPERM || cause == EACCES || cause == ENOENT;
}

}  // namespace

std::shared_ptr<Store> remoteOf(const CacheOptions& options) {
  if (options.remote.empty()) return nullptr;
  if (!options.trustedKeys && !options.trustRemote) {
    throw Error(ErrorCode::Untrusted,
                "there are no keys to check its entries with; give trusted keys, or to trust all "
                "who can write to it, --trust-remote or POPPACK_CACHE_TRUST_REMOTE=1");
  }
  return remote::openStore(
      options.remote, {options.remoteReadOnly, options.remoteTimeout, options.remoteCredentials});
}

StoreSet::Tier::Tier(std::shared_ptr<Store> given) : store(std::move(given)), name("a store") {
  try {
    name = quote(store->name());
  } catch (...) {
    currentFailure();  // A name is not worth a failure.
  }
}

bool StoreSet::Tier::isReachable() const {
  try {
    return store->isReachable();
  } catch (...) {
    currentFailure();
    return false;
  }
}

StoreSet::StoreSet(const CacheOptions& options, Warnings& warnings, OwnDirectory& own)
    : warnings_(warnings), own_(own) {
  if (options.disabled) return;
  for (const std::shared_ptr<Store>& store : options.stores) {
    if (store) tiers_.emplace_back(store);
  }
  try {
    if (std::shared_ptr<Store> remote = remoteOf(options)) tiers_.emplace_back(std::move(remote));
  } catch (const Error& error) {
    warnings.always(std::string("the remote is not used: ") + error.what());
  }
}

bool StoreSet::find(const Hash& id,
                    const std::function<bool(const std::string&, const View&)>& accept) {
  return std::ranges::any_of(tiers_, [&](Tier& tier) {
    std::optional<View> file;
    tryOn(tier, id, false, [&] { file = tier.store->get(id); });
    return file && accept(tier.name, *file);
  });
}

void StoreSet::put(const Hash& id, Bytes file) {
  for (Tier& tier : tiers_) {
    tryOn(tier, id, true, [&] {
      tier.store->put(id, file);
      tier.writes.noteSuccess();
    });
  }
}

std::optional<StoreSet::Leases> StoreSet::tryLease(const Hash& id,
                                                   std::chrono::milliseconds duration) {
  Leases leases;
  for (Tier& tier : tiers_) {
    const bool answered =
        tryOn(tier, id, true, [&] { leases.push_back(tier.store->tryLease(id, duration)); });
    if (answered && !leases.back()) return std::nullopt;
  }
  return leases;
}

bool StoreSet::tryOn(Tier& tier, const Hash& id, bool isWrite, const std::function<void()>& use) {
  const auto isReachable = [&] { return tier.isReachable(); };
  if (!tier.reads.allowsUse(isReachable) || (isWrite && !tier.writes.allowsUse(isReachable)))
    return false;
  try {
    use();
  } catch (const Error& error) {
    rethrowIfStopped();
    noteFailure(tier, id, isWrite && (isRefusal(error) || tier.isReachable()));
    return false;
  } catch (...) {
    noteFailure(tier, id, false);
    return false;
  }
  tier.reads.noteSuccess();
  // Only a write shows that writes are taken again.
  if (!isWrite && tier.reported == TierState::NotUploading) return true;
  const TierState before = tier.reported.exchange(TierState::Up);
  if (before == TierState::Down) warnings_.always("using " + tier.name + " again");
  if (before != TierState::Up) own_.recordTier(tier.name, {.state = TierState::Up});
  return true;
}

void StoreSet::noteFailure(Tier& tier, const Hash& id, bool isOfWritesAlone) {
  const std::string cause = currentFailure();
  Outage& outage = isOfWritesAlone ? tier.writes : tier.reads;
  outage.noteFailure(id, [&] { return tier.isReachable(); });
  const TierState state = !outage.isOn()    ? TierState::Unknown
                          : isOfWritesAlone ? TierState::NotUploading
                                            : TierState::Down;
  own_.recordTier(tier.name, {.error = cause, .state = state});
  if (state == TierState::Unknown) {
    if (!tier.hasWarnedOfOneRequest.exchange(true))
      warnings_.always("a request to " + tier.name + " failed: " + cause);
  } else if (tier.reported.exchange(state) != state &&
             !(isOfWritesAlone && tier.hasWarnedOfOneRequest)) {
    warnings_.always((isOfWritesAlone ? "uploading no more to " : "going on without ") + tier.name +
                     ": " + cause);
  }
}

}  // namespace poppack::cache::detail
