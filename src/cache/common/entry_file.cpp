#include "cache/common/entry_file.hpp"

#include <algorithm>

#include "cache/common/warnings.hpp"
#include "poppack/stream_reader.hpp"
#include "support/content.hpp"
#include "support/fail.hpp"

namespace poppack::cache::detail {
namespace {

constexpr const char* kKeySection = "poppack.cache.key";
constexpr const char* kOpenClNotes = "opencl.notes";
constexpr const char* kEntryName = "the cache entry";

// The result must reach the caller even if no disk will take it.
class EntrySink final : public Sink {
 public:
  std::string name() const override { return kEntryName; }
  void write(Bytes bytes) override {
    pieces_.emplace_back(bytes.begin(), bytes.end());
    size_ += bytes.size();
  }
  void commit() override {}

  View take() {
    const auto whole = std::make_shared<Buffer>(size_);
    std::byte* next = whole->data();
    for (auto& piece : pieces_) next = std::ranges::copy(std::exchange(piece, {}), next).out;
    return {*whole, whole};
  }

 private:
  std::vector<std::vector<std::byte>> pieces_;
  std::size_t size_ = 0;
};

// Memory under the name of where it came from.
class EntrySource final : public Source {
 public:
  EntrySource(const View& file, std::string name)
      : memory_(Source::fromMemory(View(file))), name_(std::move(name)) {}

  std::string name() const override { return name_; }
  std::uint64_t size() const override { return memory_->size(); }
  void read(std::span<const ReadRequest> requests) const override { memory_->read(requests); }
  std::optional<View> map(std::uint64_t offset, std::uint64_t size) const override {
    return memory_->map(offset, size);
  }
  std::optional<Buffer> mapCopyOnWrite(std::uint64_t offset, std::uint64_t size) const override {
    return memory_->mapCopyOnWrite(offset, size);
  }

 private:
  std::shared_ptr<const Source> memory_;
  std::string name_;
};

View withoutSignatures(const Reader& entry, const View& file) {
  return {{file.data(), entry.segments().front().size}, std::make_shared<View>(file)};
}

void addKey(Writer& writer, const FullKey& key) {
  const Unreported own;
  const Attribute stored =
      Attribute::List{key.id.toHex(), Attribute::Blob(key.digest.begin(), key.digest.end()),
                      Outline::toShare(key).stored()};
  writer.addOpaque({.name = kKeySection}, stored.canonicalBytes());
}

View storedKeyOf(const Reader& entry) {
  return poppack::detail::contentOf(entry.opaque(kKeySection, {.program = ""}));
}

Attribute::List decodeStoredKey(Bytes stored) {
  auto parts = Attribute::fromCanonicalBytes(stored).as<Attribute::List>();
  if (parts.size() < 3 || parts[1].as<Attribute::Blob>().size() != sizeof(Digest)) {
    throw Error(ErrorCode::Corrupt, "its key is malformed");
  }
  return parts;
}

// The first form of an OpenCL entry repeats the build options in its notes.
void addNotesWithoutText(Writer& writer, const Reader& entry) {
  const std::optional<Section> section = entry.find(Kind::Opaque, kOpenClNotes, {.program = ""});
  if (!section) return;
  auto notes = Attribute::fromCanonicalBytes(section->load()).as<Attributes>();
  if (const auto options = notes.extract("options")) {
    notes["options_hash"] =
        poppack::detail::hash128(options.mapped().as<std::string>()).toHex().substr(0, 4);
  }
  writer.addOpaque({.name = kOpenClNotes}, Attribute(notes).canonicalBytes());
}

}  // namespace

View writeEntry(const FullKey& key, const std::function<void(Writer&)>& fill) {
  const auto sink = std::make_shared<EntrySink>();
  Writer writer(sink);
  addKey(writer, key);
  fill(writer);
  writer.close();
  return sink->take();
}

View signedCopy(const View& file, const Signer& signer) {
  const Unreported own;
  const auto sink = std::make_shared<EntrySink>();
  const Reader entry(std::make_shared<EntrySource>(file, kEntryName), {.allowUnsigned = true});
  repack(entry, sink, optionsToCopy(entry, signer));
  return sink->take();
}

Reader openEntry(const View& file, const std::string& name) {
  return Reader(std::make_shared<EntrySource>(file, name),
                {.skipPayloadVerification = true, .allowUnsigned = true});
}

Outline CheckedEntry::outline() const { return Outline(decodeStoredKey(storedKeyOf(reader))[2]); }

CheckedEntry checkEntry(const View& file, const Hash& id, const std::string& name,
                        const Trust& trust) {
  const Unreported own;
  verify(std::make_shared<EntrySource>(file, name),
         {.trustedKeys = trust, .allowUnsigned = !trust});
  const Reader whole = openEntry(file, name);
  const std::vector<SegmentInfo> segments = whole.segments();
  // What was appended passes every checksum, and could stand in for the compile's own sections.
  if (!std::ranges::all_of(std::span(segments).subspan(1), &SegmentInfo::holdsSignatures)) {
    throw Error(ErrorCode::Corrupt, name + ": something has been appended to it");
  }
  if (segments.front().isIncomplete)
    throw Error(ErrorCode::Corrupt, name + ": it has lost sections");

  CheckedEntry entry{
      file, segments.size() == 1 ? whole : openEntry(withoutSignatures(whole, file), name)};
  const View stored = storedKeyOf(entry.reader);
  std::string storedId;
  if (constexpr std::byte kMapTag{9}; !stored.empty() && stored.data()[0] == kMapTag) {
    const FullKey& key = entry.textOfKey.emplace(Attribute::Blob(stored.begin(), stored.end()));
    storedId = key.id.toHex();
    entry.digest = key.digest;
  } else {
    poppack::detail::withContext(name, [&] {
      const Attribute::List parts = decodeStoredKey(stored);
      storedId = parts[0].as<std::string>();
      std::ranges::copy(parts[1].as<Attribute::Blob>(), entry.digest.begin());
    });
  }
  if (storedId != id.toHex()) {
    throw Error(ErrorCode::Mismatch, name + ": it holds the entry of another key");
  }
  return entry;
}

bool isGood(const View& file, const Hash& id, const Trust& trust) {
  try {
    checkEntry(file, id, "", trust);
    return true;
  } catch (const Error&) {
    rethrowIfStopped();
    return false;
  }
}

std::optional<CheckedEntry> readEntry(const EntryCollection& collection, const Hash& id,
                                      const Trust& trust) {
  const std::optional<View> file = collection.read(id);
  if (!file) return std::nullopt;
  return checkEntry(*file, id, collection.nameOf(id), collection.isSigned() ? nullptr : trust);
}

void rethrowUnlessOfTheEntry(const Error& error) {
  rethrowIfStopped();
  if (error.code() == ErrorCode::Io || error.code() == ErrorCode::OutOfMemory) throw;
}

View copyToShare(const CheckedEntry& entry, const Signer& signer) {
  if (!entry.textOfKey) return signer ? signedCopy(entry.file, signer) : entry.file;
  const Unreported own;
  const View replacements = writeEntry(
      *entry.textOfKey, [&](Writer& writer) { addNotesWithoutText(writer, entry.reader); });
  const std::vector<Input> both{
      std::make_shared<EntrySource>(replacements, kEntryName),
      std::make_shared<EntrySource>(withoutSignatures(entry.reader, entry.file), kEntryName)};
  const auto sink = std::make_shared<EntrySink>();
  merge(Reader(both, {.onConflict = OnConflict::First, .allowUnsigned = true}), sink,
        optionsToCopy(entry.reader, signer));
  return sink->take();
}

void failForWantOfSigner(const std::string& name) {
  throw Error(ErrorCode::Untrusted, name + ": a copy would have no signature; give a signing key");
}

RewriteOptions optionsToCopy(const Reader& file, const Signer& signer) {
  const bool isCompressed = std::ranges::any_of(file.sections(), [](const Section& section) {
    return section.layout() == Layout::Framed && section.storedSize() < section.size();
  });
  RewriteOptions options{.deduplicate = false};
  options.writer.compression = isCompressed ? Compression::Zstd : Compression::None;
  options.writer.signingKey = signer;
  return options;
}

}  // namespace poppack::cache::detail
