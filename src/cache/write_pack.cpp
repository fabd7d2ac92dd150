#include <map>

#include "cache/common/entry_file.hpp"
#include "cache/common/trust.hpp"
#include "cache/common/warnings.hpp"
#include "cache/tiers/pack.hpp"
#include "cache/tiers/read_only_tiers.hpp"
#include "poppack/cache_upkeep.hpp"

namespace poppack::cache {
namespace detail {
namespace {

// Nothing if it has been evicted since it was listed, or is damaged or not trusted.
std::optional<CheckedEntry> entryToPack(const EntryCollection& collection, const Hash& id,
                                        const Trust& trust) {
  try {
    return readEntry(collection, id, trust);
  } catch (const Error& error) {
    rethrowUnlessOfTheEntry(error);
    logWarning(std::string("left out of the pack: ") + error.what());
    return std::nullopt;
  }
}

}  // namespace
}  // namespace detail

std::uint64_t writePack(std::span<const std::filesystem::path> places, const Output& output,
                        const WriterOptions& options, const Trust& trustedKeys) {
  using namespace detail;
  Trust trust = trustedKeys ? trustedKeys : trustOfProcess();
  if (trust && options.signingKey) trust = eitherOf(trust, trustIn(options.signingKey));
  std::map<Hash, EntryCollections> holders;
  for (const std::filesystem::path& place : places) {
    const auto collection = openCollection(place, trust);
    for (const ListedEntry& entry : collection->list()) holders[entry.id].push_back(collection);
  }

  PackWriter pack(output, options);
  std::uint64_t written = 0;
  bool lostSignatures = false;
  for (const auto& [id, collections] : holders) {
    for (const auto& collection : collections) {
      const std::optional<CheckedEntry> entry = entryToPack(*collection, id, trust);
      if (!entry) continue;
      pack.add(id, copyToShare(*entry));
      lostSignatures = lostSignatures || (entry->textOfKey && entry->isSigned());
      ++written;
      break;
    }
  }
  // An empty pack is a mistake in a release script.
  if (written == 0) throw Error(ErrorCode::NotFound, "there are no entries to pack");
  pack.close();
  if (lostSignatures && !options.signingKey) {
    logWarning(
        "some entries lost their signatures along with the text of their keys: sign the pack");
  }
  return written;
}

}  // namespace poppack::cache
