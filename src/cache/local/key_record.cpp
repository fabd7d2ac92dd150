#include "cache/local/key_record.hpp"

#include "support/call_context.hpp"

namespace poppack::cache::detail {

void writeKeyRecord(const Directory& directory, const FullKey& key) {
  publish(directory.keyRecordPath(key.id), Outline::toKeepPrivate(key).stored().canonicalBytes(),
          kPrivateFile);
}

std::optional<Outline> readKeyRecord(const Directory& directory, const Hash& id) {
  try {
    if (const std::optional<View> bytes = readWhole(directory.keyRecordPath(id))) {
      Outline outline(Attribute::fromCanonicalBytes(*bytes));
      outline.fields();
      return outline;
    }
  } catch (const Error&) {
    poppack::detail::rethrowIfStopped();
  }
  return std::nullopt;
}

Outline outlineForPeople(const EntryCollection& collection, const Hash& id,
                         const CheckedEntry& entry) {
  if (entry.textOfKey) return Outline::toKeepPrivate(*entry.textOfKey);
  const auto* directory = dynamic_cast<const Directory*>(&collection);
  const auto record = directory != nullptr ? readKeyRecord(*directory, id) : std::nullopt;
  return record ? *record : entry.outline();
}

}  // namespace poppack::cache::detail
