#include "cache/local/miss_log.hpp"

#include <algorithm>

#include "cache/common/variable_mask.hpp"
#include "cache/common/warnings.hpp"

namespace poppack::cache::detail {
namespace {

Attribute::Blob encodeMiss(const MissRecord& record) {
  return Attribute(Attribute::List{record.id.toHex(),
                                   std::chrono::nanoseconds(record.time.time_since_epoch()).count(),
                                   VariableMask().applyTo(record.reason),
                                   record.outline ? record.outline->stored() : Attribute()})
      .canonicalBytes();
}

MissRecord decodeMiss(Bytes bytes) {
  const auto parts = Attribute::fromCanonicalBytes(bytes).as<Attribute::List>();
  using Clock = std::chrono::system_clock;
  MissRecord record{Hash::fromHex(parts.at(0).as<std::string>()),
                    Clock::time_point(std::chrono::floor<Clock::duration>(
                        std::chrono::nanoseconds(parts.at(1).as<std::int64_t>()))),
                    parts.at(2).as<std::string>()};
  if (std::holds_alternative<Attribute::List>(parts.at(3).value())) {
    record.outline.emplace(parts[3]).fields();
  }
  return record;
}

}  // namespace

void logMiss(const Directory& directory, std::uint64_t Ledger::*counter, const MissRecord& record) {
  const Ledger ledger = updateLedger(directory, [&](Ledger& totals) { ++(totals.*counter); });
  const std::uint64_t number = ledger.misses + ledger.uncacheable + ledger.incomplete;
  publish(directory.missPath(number % kMissesKept), encodeMiss(record), kPrivateFile);
}

std::vector<MissRecord> readMissLog(const Directory& directory) {
  std::vector<MissRecord> records;
  for (std::uint64_t slot = 0; slot < kMissesKept; ++slot) {
    // One may have been cut by a crash, or be another user's. The others are still worth showing.
    failureOf([&] {
      if (const auto bytes = readWhole(directory.missPath(slot)))
        records.push_back(decodeMiss(*bytes));
    });
  }
  std::ranges::sort(records, std::greater(), &MissRecord::time);
  return records;
}

}  // namespace poppack::cache::detail
