#include <algorithm>
#include <map>

#include "base/call_context.hpp"
#include "base/text.hpp"
#include "cache/common/entry_file.hpp"
#include "cache/common/warnings.hpp"
#include "cache/tiers/pack.hpp"
#include "cache/tiers/read_only_tiers.hpp"
#include "poppack/cache_upkeep.hpp"
#include "poppack/log.hpp"

namespace poppack::cache {
namespace detail {
namespace {

using poppack::detail::quote;

constexpr const char* kPackAttribute = "poppack.cache.pack";
constexpr unsigned kPackVersion = 1;
constexpr const char* kEntryFormat = "poppack-cache-entry";

class Pack final : public EntryCollection {
 public:
  // Packs that were joined with `cat` may each have an entry for one key.
  Pack(const Input& input, const Trust& trust)
      : reader_(input, {.onConflict = OnConflict::First, .trustedKeys = trust}),
        isSigned_(trust != nullptr) {
    const std::vector<SegmentInfo> segments = reader_.segments();
    name_ = quote(segments.front().source);
    const Attributes& attributes = segments.front().attributes;
    if (!attributes.contains(kPackAttribute)) {
      throw Error(ErrorCode::Mismatch, name_ + " is a Poppack file, but not a pack");
    }
    if (const Attribute& version = attributes.at(kPackAttribute); version != kPackVersion) {
      throw Error(ErrorCode::Unsupported,
                  name_ + " is a pack of the unknown version " + version.toString());
    }
  }

  std::string name() const override { return name_; }
  std::string nameOf(const Hash& id) const override { return name_ + ": entry " + id.toHex(); }

  std::optional<View> read(const Hash& id) const override {
    const std::optional<Section> section = reader_.find(Kind::Opaque, id.toHex());
    if (!section) return std::nullopt;
    const poppack::detail::InternalCalls internal;
    const auto file = std::make_shared<const Buffer>(section->load());
    return View(*file, file);
  }

  std::vector<ListedEntry> list() const override {
    std::vector<ListedEntry> entries;
    for (const Section& section : reader_.select(Kind::Opaque)) {
      if (const auto id = parseId(section.name())) entries.push_back({*id, section.size()});
    }
    std::ranges::sort(entries, {}, &ListedEntry::id);
    return entries;
  }

  bool isSigned() const override { return isSigned_; }

 private:
  Reader reader_;
  bool isSigned_;
  std::string name_;
};

// Nothing if it has been evicted since it was listed, or is damaged.
std::optional<View> wholeEntry(const EntryCollection& collection, const Hash& id) {
  try {
    std::optional<View> file = collection.read(id);
    if (file) checkEntry(*file, id, collection.nameOf(id));
    return file;
  } catch (const Error& error) {
    rethrowIfStopped();
    if (error.code() == ErrorCode::Io || error.code() == ErrorCode::OutOfMemory) throw;
    logWarning(std::string("left out of the pack: ") + error.what());
    return std::nullopt;
  }
}

}  // namespace

std::shared_ptr<const EntryCollection> openPack(const Input& input, const Trust& trust) {
  try {
    return std::make_shared<Pack>(input, trust);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::Untrusted) throw;
    return std::make_shared<Pack>(input, nullptr);  // Its entries may be signed one by one.
  }
}

}  // namespace detail

std::uint64_t writePack(std::span<const std::filesystem::path> places, const Output& output,
                        const WriterOptions& options) {
  std::map<Hash, detail::EntryCollections> holders;
  for (const std::filesystem::path& place : places) {
    const auto collection = detail::openCollection(place);
    for (const detail::ListedEntry& entry : collection->list())
      holders[entry.id].push_back(collection);
  }

  WriterOptions marked = options;
  marked.attributes[detail::kPackAttribute] = detail::kPackVersion;
  Writer writer(output, marked);
  std::uint64_t written = 0;
  for (const auto& [id, collections] : holders) {
    for (const auto& collection : collections) {
      const std::optional<View> file = detail::wholeEntry(*collection, id);
      if (!file) continue;
      writer.addOpaque({.name = id.toHex(), .format = detail::kEntryFormat}, *file);
      ++written;
      break;
    }
  }
  // An empty pack is a mistake in a release script.
  if (written == 0) throw Error(ErrorCode::NotFound, "there are no entries to pack");
  writer.close();
  return written;
}

}  // namespace poppack::cache
