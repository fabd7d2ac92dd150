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

struct Found {
  std::optional<CheckedEntry> entry;
  bool wasRefused = false;
};

// The first that `trust` accepts, and will still accept in the pack.
Found entryToPack(const EntryCollections& holders, const Hash& id, const Trust& trust,
                  bool packIsSigned) {
  Found found;
  for (const auto& collection : holders) {
    try {
      std::optional<CheckedEntry> entry = readEntry(*collection, id, trust);
      if (!entry) continue;  // It has been evicted since it was listed.
      if (trust && !packIsSigned &&
          (entry->textOfKey || (collection->isSigned() && !isGood(entry->file, id, trust)))) {
        failForWantOfSigner(collection->nameOf(id));
      }
      return {std::move(entry)};
    } catch (const Error& error) {
      rethrowUnlessOfTheEntry(error);
      logWarning(std::string("left out of the pack: ") + error.what());
      found.wasRefused = found.wasRefused || error.code() == ErrorCode::Untrusted;
    }
  }
  return found;
}

Trust trustFor(const PackOptions& options, const Signer& signer) {
  if (options.sign) {
    if (!signer) throw Error(ErrorCode::InvalidArgument, "signing needs a signing key");
    return nullptr;
  }
  Trust trust = options.trustedKeys ? options.trustedKeys : trustOfProcess();
  if (!signer) return trust;
  return trust ? eitherOf(trust, trustIn(signer)) : trustIn(signer);
}

}  // namespace
}  // namespace detail

std::uint64_t writePack(std::span<const std::filesystem::path> places, const Output& output,
                        const WriterOptions& writer, const PackOptions& options) {
  using namespace detail;
  const Trust trust = trustFor(options, writer.signingKey);
  std::map<Hash, EntryCollections> holders;
  for (const std::filesystem::path& place : places) {
    const auto collection = openCollection(place, trust);
    for (const ListedEntry& entry : collection->list()) holders[entry.id].push_back(collection);
  }

  PackWriter pack(output, writer);
  std::uint64_t written = 0;
  bool lostSignatures = false;
  for (const auto& [id, collections] : holders) {
    const auto [entry, wasRefused] =
        entryToPack(collections, id, trust, static_cast<bool>(writer.signingKey));
    if (wasRefused && options.onUntrusted) options.onUntrusted(id);
    if (!entry) continue;
    pack.add(id, copyToShare(*entry));
    lostSignatures = lostSignatures || (entry->textOfKey && entry->isSigned());
    ++written;
  }
  // An empty pack is a mistake in a release script.
  if (written == 0) throw Error(ErrorCode::NotFound, "there are no entries to pack");
  pack.close();
  if (lostSignatures && !writer.signingKey) {
    logWarning(
        "some entries lost their signatures along with the text of their keys: sign the pack");
  }
  return written;
}

}  // namespace poppack::cache
