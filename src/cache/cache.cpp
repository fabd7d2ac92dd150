#include "poppack/cache.hpp"

#include <algorithm>
#include <thread>

#include "cache/common/settings.hpp"
#include "cache/local/own_directory.hpp"
#include "cache/signing.hpp"
#include "cache/tiers/read_only_tiers.hpp"
#include "cache/tiers/store_set.hpp"
#include "os/process/fork_safe.hpp"

namespace poppack::cache {
namespace detail {
namespace {

using namespace std::chrono_literals;

// A Store's bytes may be a mapping, or a buffer that it uses again.
View privateCopy(Bytes bytes) {
  const auto copy = std::make_shared<Buffer>(bytes.size());
  std::ranges::copy(bytes, copy->data());
  return {*copy, copy};
}

WarningKind warningKindOf(const Error& error) {
  if (error.code() == ErrorCode::Untrusted) return WarningKind::Untrusted;
  return error.code() == ErrorCode::Io ? WarningKind::Directory : WarningKind::Damage;
}

}  // namespace

/// What makes the others wait for one compile.
struct Reservation {
  explicit Reservation(FullKey full) : key(std::move(full)) {}

  void release() {
    leases.clear();
    lock.reset();
  }

  const FullKey key;
  std::optional<KeyLock> lock{std::in_place};
  StoreSet::Leases leases;
};

/// Looks through the tiers in order, and stores in those that can be written.
class Core {
 public:
  explicit Core(CacheOptions options)
      : warnings_(options.onWarning),
        options_(resolveOptions(std::move(options),
                                [this](const std::string& message) { warnings_.always(message); })),
        own_(options_, warnings_),
        signing_(options_, warnings_),
        stores_(options_, warnings_, own_) {}

  const CacheOptions& options() const { return options_; }
  FullKey fullKey(const Key& key) const { return {options_.version, key}; }

  std::optional<Entry> findOrReserve(Reservation& held, KeyLock::Duration duration) {
    Search search{held.key};
    // The stores are asked under the lock, so that a machine fetches an entry once.
    if (findLocally(search) ||
        (own_.lock(held.lock.value(), held.key.id, duration) && findInOwnDirectory(search)) ||
        findInStores(search) || (usesLeases() && waitForOtherMachines(search, held.leases))) {
      return hit(search);
    }
    countMiss(search);
    return std::nullopt;
  }

  Entry getOrCompile(FullKey key, const Content& compile) {
    Reservation held(std::move(key));
    if (std::optional<Entry> found = findOrReserve(held, std::nullopt)) return std::move(*found);
    const View file = make(held.key, compile);
    store(held.key, file);
    return {openEntry(file, "the cache entry"), false};
  }

  std::optional<Entry> get(const FullKey& key) {
    Search search{key};
    if (findLocally(search) || findInStores(search)) return hit(search);
    countMiss(search);
    return std::nullopt;
  }

  std::optional<Entry> peek(const FullKey& key) {
    Search search{key};
    if (findLocally(search) || findInStores(search)) return Entry(search.found->reader, true);
    return std::nullopt;
  }

  bool put(const FullKey& key, const Content& content) {
    if (peek(key)) return false;
    const View file = make(key, content);
    // Making it may have taken long enough for another to arrive.
    Search search{key};
    return !findInOwnDirectory(search) && store(key, file);
  }

  bool replace(const FullKey& key, const Content& content) {
    return store(key, make(key, content));
  }

  void report(Shortfall shortfall, const FullKey& key, std::string_view reason) {
    own_.countMiss(shortfall == Shortfall::Uncacheable ? &Ledger::uncacheable : &Ledger::incomplete,
                   key, reason.empty() ? "no reason was given" : reason);
  }

 private:
  struct Search {
    const FullKey& key;
    std::optional<CheckedEntry> found{};
    bool foundInOwnDirectory = false;
    std::string tier{};  // Where it was found.
    std::string damage{};
  };

  // Nobody should wait for a compile whose result they will not get.
  bool usesLeases() const {
    return options_.remoteLease.value_or(0ms) > 0ms && !options_.readOnly && signing_.canShare();
  }

  // Whether the entry came. If not, `leases` keeps the others waiting for this machine.
  bool waitForOtherMachines(Search& search, StoreSet::Leases& leases) {
    const auto start = std::chrono::steady_clock::now();
    for (std::chrono::milliseconds pause = 20ms;; pause = std::min(pause + pause / 2, 1000ms)) {
      std::optional<StoreSet::Leases> taken =
          stores_.tryLease(search.key.id, *options_.remoteLease);
      // Even with the lease, since its last holder may have just stored the entry.
      if (findInStores(search)) return true;
      if (taken) {
        leases = std::move(*taken);
        return false;
      }
      const auto waited =
          std::chrono::ceil<std::chrono::milliseconds>(std::chrono::steady_clock::now() - start);
      if (waited >= options_.lockTimeout) {
        warnings_.once(WarningKind::LongWait, "gave up waiting for another machine's compile of " +
                                                  search.key.id.toHex() +
                                                  "; compiling it here too");
        return false;
      }
      for (auto left = pause; left > 0ms; left -= 20ms) {
        throwIfStopped();
        if (options_.onWait) options_.onWait();
        std::this_thread::sleep_for(20ms);
      }
    }
  }

  bool writesNothing() const { return options_.readOnly || options_.disabled; }

  static View make(const FullKey& key, const Content& content) {
    return writeEntry(key, [&](Writer& writer) { content.write_(writer, key.id); });
  }

  Entry hit(const Search& search) {
    own_.countHit(search.key.id, search.foundInOwnDirectory);
    if (!search.foundInOwnDirectory) own_.recordTier(search.tier, {.isHit = true});
    return {search.found->reader, true};
  }

  void countMiss(const Search& search) {
    own_.countMiss(&Ledger::misses, search.key,
                   options_.disabled ? "the cache was disabled" : search.damage);
  }

  // The one way in which bytes become a hit.
  bool accept(Search& search, const std::string& tier, const std::string& name, const Trust& trust,
              const std::function<std::optional<View>()>& read) {
    try {
      const Unreported own;
      const std::optional<View> file = read();
      if (!file) return false;
      CheckedEntry entry = checkEntry(*file, search.key.id, name, trust);
      if (entry.digest != search.key.digest) return false;
      search.tier = tier;
      search.found = std::move(entry);
      return true;
    } catch (const Error& error) {
      rethrowIfStopped();
      search.damage = std::string("its entry could not be used: ") + error.what();
      warnings_.once(warningKindOf(error), std::string("ignoring an entry: ") + error.what());
    } catch (const std::bad_alloc&) {
      search.damage = "there was no memory for its entry";
    } catch (...) {
      search.damage = name + " could not be read: " + currentFailure();
      warnings_.once(WarningKind::ReadOnlyTier, search.damage);
    }
    own_.recordTier(tier, {.error = search.damage});
    return false;
  }

  bool findOn(const EntryCollection& collection, Search& search, const Trust& trust) {
    return accept(search, collection.name(), collection.nameOf(search.key.id),
                  collection.isSigned() ? nullptr : trust,
                  [&] { return collection.read(search.key.id); });
  }

  bool findInOwnDirectory(Search& search) {
    search.foundInOwnDirectory = own_.directory() != nullptr &&
                                 findOn(*own_.directory(), search, signing_.trustForOwnDirectory());
    return search.foundInOwnDirectory;
  }

  bool findLocally(Search& search) {
    throwIfStopped();
    if (options_.disabled) return false;
    if (findInOwnDirectory(search)) return true;
    const bool ownCopyIsDamaged = !search.damage.empty();
    const EntryCollections& tiers = tiers_.get([this] {
      return openReadOnlyTiers(options_, signing_.trust(), [this](const std::string& message) {
        warnings_.once(WarningKind::ReadOnlyTier, "ignoring " + message);
      });
    });
    const auto tier = std::ranges::find_if(
        tiers, [&](const auto& each) { return findOn(*each, search, signing_.trust()); });
    if (tier == tiers.end()) return false;
    // No compile will come to replace it. A pack's signature does not cover a copy of one entry.
    if (ownCopyIsDamaged && ((*tier)->isSigned() || !keepCopy(search))) own_.discard(search.key.id);
    return true;
  }

  bool keepCopy(const Search& search) {
    if (writesNothing()) return false;
    // Without its text, it would lose the signature that makes it a hit.
    const bool needsText = search.found->textOfKey && signing_.trust();
    if (needsText && !own_.isPrivate()) return false;
    try {
      return own_.store(search.key, needsText ? search.found->file : copyToShare(*search.found));
    } catch (const std::exception&) {
      warnings_.once(WarningKind::Directory, "cannot copy an entry: " + currentFailure());
      return false;
    }
  }

  bool findInStores(Search& search) {
    stores_.find(search.key.id, [&](const std::string& store, const View& file) {
      return accept(search, store, store, signing_.trust(), [&] { return privateCopy(file); });
    });
    if (search.found) keepCopy(search);
    return search.found.has_value();
  }

  bool store(const FullKey& key, const View& unsignedFile) {
    if (writesNothing()) return false;
    const Unreported own;
    const std::optional<View> file = signing_.sign(unsignedFile);
    if (!file) return false;
    const bool stored = own_.store(key, *file);
    if (signing_.canShare()) stores_.put(key.id, *file);
    return stored;
  }

  Warnings warnings_;
  const CacheOptions options_;
  OwnDirectory own_;
  os::Lazy<EntryCollections> tiers_;
  Signing signing_;
  StoreSet stores_;
};

}  // namespace detail

View Entry::binary() const {
  const Section section = reader_.executable();
  if (section.isContiguous()) return section.view();
  const auto loaded = std::make_shared<const Buffer>(section.load());
  return {*loaded, loaded};
}

Cache::Cache(CacheOptions options) : core_(std::make_shared<detail::Core>(std::move(options))) {}

Entry Cache::getOrCompile(const Key& key, const Content& compile) const {
  return core_->getOrCompile(core_->fullKey(key), compile);
}

Claim Cache::claim(const Key& key, std::chrono::milliseconds duration) const {
  Claim claim;
  claim.core_ = core_;
  claim.reservation_ = std::make_shared<detail::Reservation>(core_->fullKey(key));
  claim.entry_ = core_->findOrReserve(*claim.reservation_, duration);
  if (claim.entry_) claim.reservation_->release();
  return claim;
}

bool Claim::put(const Content& content) {
  const bool stored = core_->replace(reservation_->key, content);
  reservation_->release();
  return stored;
}

std::optional<Entry> Cache::get(const Key& key) const { return core_->get(core_->fullKey(key)); }

std::optional<Entry> Cache::peek(const Key& key) const { return core_->peek(core_->fullKey(key)); }

bool Cache::put(const Key& key, const Content& content) const {
  return core_->put(core_->fullKey(key), content);
}

bool Cache::replace(const Key& key, const Content& content) const {
  return core_->replace(core_->fullKey(key), content);
}

void Cache::report(Shortfall shortfall, const Key& key, std::string_view reason) const {
  core_->report(shortfall, core_->fullKey(key), reason);
}

const CacheOptions& Cache::options() const noexcept { return core_->options(); }

}  // namespace poppack::cache
