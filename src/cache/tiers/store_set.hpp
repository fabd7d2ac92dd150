#pragma once

#include <deque>
#include <vector>

#include "cache/local/own_directory.hpp"
#include "cache/tiers/outage.hpp"

namespace poppack::cache::detail {

/// Null if the options have no `remote`. Throws for a bad URL, or a remote that is not trusted.
std::shared_ptr<Store> remoteOf(const CacheOptions& options);

/// A cache's stores and then its remote. A store that fails gives a warning, and is left alone
/// until it is reachable again. Safe to share among threads; `warnings` and `own` must outlive it.
class StoreSet {
 public:
  StoreSet(const CacheOptions& options, Warnings& warnings, OwnDirectory& own);

  /// Gives `accept` each store's file for `id`, with the store's name, until it returns true.
  bool find(const Hash& id, const std::function<bool(const std::string&, const View&)>& accept);
  /// A store that refuses it is still read.
  void put(const Hash& id, Bytes file);

  using Leases = std::vector<std::shared_ptr<void>>;
  /// Nothing if another machine is compiling `id`. A store that fails makes nobody wait.
  std::optional<Leases> tryLease(const Hash& id, std::chrono::milliseconds duration);

 private:
  struct Tier {
    explicit Tier(std::shared_ptr<Store> given);
    bool isReachable() const;

    std::shared_ptr<Store> store;
    std::string name;
    Outage reads;
    Outage writes;
    std::atomic<TierState> reported = TierState::Unknown;
    std::atomic<bool> hasWarnedOfOneRequest = false;
  };

  /// Whether `use` ran, and did not throw.
  bool tryOn(Tier& tier, const Hash& id, bool isWrite, const std::function<void()>& use);
  void noteFailure(Tier& tier, const Hash& id, bool isOfWritesAlone);

  Warnings& warnings_;
  OwnDirectory& own_;
  std::deque<Tier> tiers_;
};

}  // namespace poppack::cache::detail
