#include "cache/local/key_record.hpp"

#include "cache/common/warnings.hpp"

namespace poppack::cache::detail {

void writeKeyRecord(const Directory& directory, const FullKey& key) {
  publish(directory.keyRecordPath(key.id), Outline::toKeepPrivate(key).stored().canonicalBytes(),
          kPrivateFile);
}

std::optional<Outline> readKeyRecord(const Directory& directory, const Hash& id) {
  std::optional<Outline> outline;
  const auto read = [&] {
    if (const std::optional<View> bytes = readWhole(directory.keyRecordPath(id))) {
      outline.emplace(Attribute::fromCanonicalBytes(*bytes)).fields();
    }
  };
  if (failureOf(read)) outline.reset();
  return outline;
}

Outline outlineForPeople(const EntryCollection& collection, const Hash& id,
                         const CheckedEntry& entry) {
  if (entry.textOfKey) return Outline::toKeepPrivate(*entry.textOfKey);
  const auto* directory = dynamic_cast<const Directory*>(&collection);
  const auto record = directory != nullptr ? readKeyRecord(*directory, id) : std::nullopt;
  return record ? *record : entry.outline.value();
}

}  // namespace poppack::cache::detail
