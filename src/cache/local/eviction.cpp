#include "cache/local/eviction.hpp"

#include <algorithm>
#include <set>

#include "cache/common/warnings.hpp"
#include "cache/local/key_lock.hpp"
#include "cache/local/ledger.hpp"
#include "os/files/paths.hpp"

namespace poppack::cache::detail {
namespace {

using namespace std::chrono_literals;
using WallClock = std::chrono::system_clock;

constexpr auto kAbandonedAfter = 1h;
constexpr auto kClockSkewAllowed = 24h;
constexpr auto kSweepAtLeastEvery = 24h;

std::uint64_t secondsAt(WallClock::time_point time) {
  return static_cast<std::uint64_t>(WallClock::to_time_t(time));
}

// A time far ahead comes from a wrong clock, and would keep its file for ever.
WallClock::time_point credible(WallClock::time_point time, WallClock::time_point now) {
  return time > now + kClockSkewAllowed ? WallClock::time_point::min() : time;
}

// Keeps the newest that have an entry, within a budget of their own.
void trimKeyRecords(const Directory& directory, std::vector<ListedEntry> records,
                    std::span<const ListedEntry> entriesLeft, std::uint64_t maxBytes) {
  std::set<Hash> ids;
  for (const ListedEntry& entry : entriesLeft) ids.insert(entry.id);
  std::ranges::sort(records, std::greater(), &ListedEntry::lastUsed);
  std::uint64_t bytes = 0;
  for (const ListedEntry& record : records) {
    if (ids.contains(record.id)) {
      bytes += record.size;
      if (bytes <= std::max<std::uint64_t>(maxBytes / 16, 1 << 20)) continue;
    } else if (os::statusOf(directory.entryPath(record.id))) {
      continue;  // It was stored during the listing.
    }
    os::tryRemoveFile(directory.keyRecordPath(record.id));
  }
}

}  // namespace

bool Remover::remove(const fs::path& path) {
  try {
    if (!os::tryRemoveFile(path) && errno != ENOENT) failOn(path, "remove");
    return true;
  } catch (const Error& error) {
    if (!failure_) failure_ = error;
    return false;
  }
}

bool Remover::removeEntry(const Directory& directory, const ListedEntry& entry) {
  os::tryRemoveFile(directory.keyRecordPath(entry.id));
  const fs::path path = directory.entryPath(entry.id);
  if (!os::tryRemoveFile(path)) return remove(path);
  ++removed_.entries;
  removed_.bytes += entry.size;
  return true;
}

void Remover::removeLeftovers(const Directory& directory, const Inventory& inventory) {
  for (const fs::path& path : inventory.locks) KeyLock().acquire(path, directory.fileMode(), 0ms);
  const WallClock::time_point now = WallClock::now();
  for (const fs::path& path : inventory.temporaries) {
    if (const auto status = os::linkStatusOf(path);
        status && status->type == os::FileType::Regular &&
        credible(std::chrono::floor<WallClock::duration>(status->modified), now) <
            now - kAbandonedAfter) {
      remove(path);
    }
  }
}

Removed Remover::finish() const {
  if (failure_) throw Error(*failure_);
  return removed_;
}

void accountForStore(const Directory& directory, const CacheOptions& options, std::uint64_t size) {
  // The caps hold even where the ledger cannot be kept. The sweep, which writes it last, says so.
  std::optional<Ledger> ledger;
  failureOf([&] {
    ledger = updateLedger(directory, [&](Ledger& totals) {
      ++totals.entriesStored;
      totals.bytesStored += size;
    });
  });
  // Sweeps also come by count and by time, for the ledger knows nothing of files copied in by hand.
  if (!ledger || ledger->entriesStored + ledger->entriesOffset > *options.maxEntries ||
      ledger->bytesStored + ledger->bytesOffset > *options.maxBytes ||
      ledger->entriesStored >= ledger->sweepAtEntries ||
      secondsAt(WallClock::now()) >= ledger->sweepAtTime) {
    sweep(directory, options);
  }
}

Removed sweep(const Directory& directory, const CacheOptions& options) {
  Ledger before;
  failureOf([&] { before = readLedger(directory); });
  Inventory inventory = directory.inventory();
  std::ranges::stable_sort(inventory.entries, {},
                           [now = WallClock::now()](const ListedEntry& entry) {
                             return credible(*entry.lastUsed, now);
                           });

  std::uint64_t entries = inventory.entries.size();
  std::uint64_t bytes = 0;
  for (const ListedEntry& entry : inventory.entries) bytes += entry.size;
  const auto fits = [&](std::uint64_t sixteenthsToSpare) {
    return entries <= *options.maxEntries - *options.maxEntries / 16 * sixteenthsToSpare &&
           bytes <= *options.maxBytes - *options.maxBytes / 16 * sixteenthsToSpare;
  };

  // A large directory gives up a little more, which pays for listing it: but never its newest.
  const bool makesRoom = !fits(0) && entries > 256;
  Remover remover;
  for (const ListedEntry& oldest : inventory.entries) {
    if (fits(makesRoom && &oldest != &inventory.entries.back() ? 1 : 0)) break;
    if (!remover.removeEntry(directory, oldest)) continue;
    --entries;
    bytes -= oldest.size;
  }
  remover.removeLeftovers(directory, inventory);
  trimKeyRecords(directory, std::move(inventory.keyRecords),
                 std::span(inventory.entries).last(entries), *options.maxBytes);

  if (inventory.shards.empty()) return remover.finish();
  updateLedger(directory, [&](Ledger& ledger) {
    ledger.entriesOffset = entries - before.entriesStored;
    ledger.bytesOffset = bytes - before.bytesStored;
    ledger.sweepAtEntries = ledger.entriesStored + entries / 4;
    ledger.sweepAtTime = secondsAt(WallClock::now() + kSweepAtLeastEvery);
  });
  // Clearing takes the tag even where it must leave the root.
  directory.tag();
  return remover.finish();
}

}  // namespace poppack::cache::detail
