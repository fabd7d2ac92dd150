#include <algorithm>

#include "cache/common/warnings.hpp"
#include "cache/local/key_record.hpp"
#include "cache/local/miss_log.hpp"
#include "cache/signing.hpp"
#include "cache/tiers/read_only_tiers.hpp"
#include "poppack/cache_upkeep.hpp"
#include "support/fail.hpp"

namespace poppack::cache {
namespace detail {
namespace {

using KeyOutline = std::map<std::string, FieldOutline>;

struct Comparison {
  std::vector<Difference> differences;
  // Large fields weigh more: the same source with other options is nearer than another source.
  std::uint64_t distance = 0;
};

// Empty if they agree as far as they were kept.
std::string firstDifference(const FieldOutline& wanted, const FieldOutline& found) {
  const std::string_view ours = wanted.longText;
  const std::string_view theirs = found.longText;
  const auto at = static_cast<std::size_t>(std::ranges::mismatch(ours, theirs).in1 - ours.begin());
  const auto wasCutHere = [&](const FieldOutline& field) {
    return at == field.longText.size() && field.isCut;
  };
  if (ours == theirs || wasCutHere(wanted) || wasCutHere(found)) return "";
  const std::string_view same = ours.substr(0, at);
  const std::size_t lineStart = same.rfind('\n') + 1;
  constexpr std::size_t kContext = 32;
  const std::size_t from = std::max(lineStart, at - std::min(at, kContext));
  const auto excerpt = [&](std::string_view text) {
    return poppack::detail::quote(
        text.substr(from, std::min(text.find('\n', at), at + kContext) - from));
  };
  return fmt::format("line {}, column {}: wanted {}, found {}", std::ranges::count(same, '\n') + 1,
                     at - lineStart + 1, excerpt(ours), excerpt(theirs));
}

// One of the hashes may have fewer digits.
bool haveSameValue(const FieldOutline& a, const FieldOutline& b) {
  const std::size_t digits = std::min(a.hash.size(), b.hash.size());
  return digits != 0 && a.hash.compare(0, digits, b.hash, 0, digits) == 0;
}

Comparison compareKeys(const KeyOutline& wanted, const KeyOutline& found) {
  const FieldOutline absent{.text = "(absent)"};
  KeyOutline all = wanted;
  all.insert(found.begin(), found.end());
  Comparison result;
  for (const auto& [name, any] : all) {
    const FieldOutline& ours = wanted.contains(name) ? wanted.at(name) : absent;
    const FieldOutline& theirs = found.contains(name) ? found.at(name) : absent;
    if (haveSameValue(ours, theirs)) continue;
    result.differences.push_back({name, ours.text, theirs.text, firstDifference(ours, theirs)});
    constexpr std::uint64_t kWeightOfAnyField = 32;
    result.distance += kWeightOfAnyField + std::max(ours.size, theirs.size);
  }
  return result;
}

std::optional<KeyOutline> outlineOfEntry(const EntryCollection& collection, const Hash& id,
                                         const Trust& trust, const Directory& own) {
  // One that is damaged or not trusted is near to nothing.
  std::optional<KeyOutline> outline;
  failureOf([&] {
    if (const std::optional<CheckedEntry> entry = readEntry(collection, id, trust)) {
      const std::optional<Outline> record = readKeyRecord(own, id);
      outline = (record ? *record : outlineForPeople(collection, id, *entry)).fields();
    }
  });
  return outline;
}

}  // namespace
}  // namespace detail

std::vector<Miss> explainMisses(const Cache& cache) {
  using namespace detail;
  if (cache.options().directory.empty()) return {};
  const auto directory = std::make_shared<Directory>(cache.options().directory);
  const std::vector<MissRecord> records = readMissLog(*directory);
  std::vector<Miss> misses;
  std::vector<KeyOutline> wanted;
  for (const MissRecord& record : records) {
    misses.push_back({record.id, record.time, record.reason});
    wanted.push_back(record.outline ? record.outline->fields() : KeyOutline());
  }
  if (records.empty()) return misses;

  const Unreported own;
  Warnings warnings(cache.options().onWarning);
  const Signing signing(cache.options(), warnings);
  EntryCollections collections =
      openReadOnlyTiers(cache.options(), signing.trust(), [](const std::string& /*trouble*/) {});
  collections.insert(collections.begin(), directory);
  std::vector<std::uint64_t> distances(records.size(), UINT64_MAX);
  for (const auto& collection : collections) {
    const Trust& trust = collection == directory ? signing.trustForOwnDirectory() : signing.trust();
    for (const ListedEntry& entry : collection->list()) {
      const std::optional<KeyOutline> outline =
          outlineOfEntry(*collection, entry.id, trust, *directory);
      if (!outline) continue;
      // What a miss stored, or a later one, cannot be what that miss failed to find.
      const auto first = std::find_if(records.rbegin(), records.rend(), [&](const auto& record) {
        return record.id == entry.id && record.outline;
      });
      const auto earlier = static_cast<std::size_t>(records.rend() - first) - 1;
      for (std::size_t i = 0; i < std::min(earlier, records.size()); ++i) {
        if (wanted[i].empty() || records[i].id == entry.id) continue;
        Comparison comparison = compareKeys(wanted[i], *outline);
        if (comparison.distance >= distances[i]) continue;
        distances[i] = comparison.distance;
        misses[i].nearest = entry.id;
        misses[i].differences = std::move(comparison.differences);
      }
    }
  }
  return misses;
}

}  // namespace poppack::cache
