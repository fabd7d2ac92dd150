#include "cache/eviction.hpp"

#include <algorithm>
#include <cstdio>

#include "cache/key_lock.hpp"
#include "cache/ledger.hpp"

namespace poppack::cache::detail {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::system_clock;

constexpr auto kAbandonedAfter = 1h;
constexpr auto kSweepAtLeastEvery = 24h;

std::uint64_t secondsAt(Clock::time_point time) {
  return static_cast<std::uint64_t>(Clock::to_time_t(time));
}

}  // namespace

bool removeFile(const fs::path& path) {
  if (std::remove(path.c_str()) == 0) return true;
  if (errno != ENOENT) failOn(path, "remove");
  return false;
}

void removeDebris(const Inventory& inventory) {
  for (const fs::path& path : inventory.locks) KeyLock().acquire(path, 0ms);
  for (const fs::path& path : inventory.temporaries) {
    if (struct stat status{}; ::lstat(path.c_str(), &status) == 0 &&
                              modificationTime(status) < Clock::now() - kAbandonedAfter) {
      removeFile(path);
    }
  }
}

void accountForStore(const Directory& directory, const CacheOptions& options, std::uint64_t size) {
  const std::optional<Ledger> ledger = updateLedger(directory, [&](Ledger& totals) {
    ++totals.entriesStored;
    totals.bytesStored += size;
  });
  // Sweeps also come by count and by time, for the ledger knows nothing of files copied in by hand.
  if (!ledger || ledger->entriesStored + ledger->entriesOffset > *options.maxEntries ||
      ledger->bytesStored + ledger->bytesOffset > *options.maxBytes ||
      ledger->entriesStored >= ledger->sweepAtEntries ||
      secondsAt(Clock::now()) >= ledger->sweepAtTime) {
    sweep(directory, options);
  }
}

Removed sweep(const Directory& directory, const CacheOptions& options) {
  const Ledger before = readLedger(directory);
  Inventory inventory = directory.inventory();
  std::ranges::stable_sort(inventory.entries, std::greater(), &Shelved::lastUsed);

  std::uint64_t entries = inventory.entries.size();
  std::uint64_t bytes = 0;
  for (const Shelved& entry : inventory.entries) bytes += entry.size;

  // A full directory gives up a little more, which pays for listing it.
  const bool full = entries > *options.maxEntries || bytes > *options.maxBytes;
  const std::uint64_t share = full && entries > 256 ? 16 : UINT64_MAX;
  const std::uint64_t entriesWanted = *options.maxEntries - *options.maxEntries / share;
  const std::uint64_t bytesWanted = *options.maxBytes - *options.maxBytes / share;
  Removed removed;
  for (; entries > entriesWanted || bytes > bytesWanted; --entries) {
    const Shelved& oldest = inventory.entries[entries - 1];
    bytes -= oldest.size;
    if (!removeFile(directory.entryPath(oldest.id))) continue;
    ++removed.entries;
    removed.bytes += oldest.size;
  }
  removeDebris(inventory);

  if (inventory.shards.empty()) return removed;
  updateLedger(directory, [&](Ledger& ledger) {
    ledger.entriesOffset = entries - before.entriesStored;
    ledger.bytesOffset = bytes - before.bytesStored;
    ledger.sweepAtEntries = ledger.entriesStored + entries / 4;
    ledger.sweepAtTime = secondsAt(Clock::now() + kSweepAtLeastEvery);
  });
  return removed;
}

}  // namespace poppack::cache::detail
