#include "cache/common/entry_file.hpp"

#include <algorithm>

#include "base/call_context.hpp"
#include "base/hashing.hpp"
#include "poppack/stream_reader.hpp"

namespace poppack::cache::detail {
namespace {

constexpr const char* kKeySection = "poppack.cache.key";

// The result must reach the caller even if no disk will take it.
class EntrySink final : public Sink {
 public:
  std::string name() const override { return "the cache entry"; }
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

}  // namespace

Hash idOf(Bytes bytes) { return poppack::detail::hash128(bytes); }

FullKey::FullKey(const std::string& version, const Key& key)
    : bytes(Attribute(Attributes{{"version", version}, {"fields", key}}).canonicalBytes()),
      id(idOf(bytes)) {}

FullKey::FullKey(Bytes stored) : bytes(stored.begin(), stored.end()), id(idOf(bytes)) {}

Attributes FullKey::decoded() const {
  return Attribute::fromCanonicalBytes(bytes).as<Attributes>();
}

View writeEntry(const FullKey& key, const std::function<void(Writer&)>& fill) {
  const auto sink = std::make_shared<EntrySink>();
  Writer writer(sink);
  {
    const poppack::detail::InternalCalls internal;
    writer.addOpaque({.name = kKeySection}, key.bytes);
  }
  fill(writer);
  writer.close();
  return sink->take();
}

View signEntry(const View& file, const sign::PrivateKey& key) {
  const auto sink = std::make_shared<EntrySink>();
  sink->write(file);
  key.writeSignature(std::make_shared<EntrySource>(file, sink->name()), sink);
  return sink->take();
}

Reader openEntry(const View& file, const std::string& name) {
  return Reader(std::make_shared<EntrySource>(file, name), {.skipPayloadVerification = true});
}

CheckedEntry checkEntry(const View& file, const Hash& id, const std::string& name,
                        const Trust& trust) {
  const poppack::detail::InternalCalls internal;
  verify(std::make_shared<EntrySource>(file, name), {.trustedKeys = trust});
  Reader reader = openEntry(file, name);
  if (const std::vector<SegmentInfo> segments = reader.segments(); segments.size() != 1) {
    // What was appended passes every checksum, and could stand in for the compile's own sections.
    if (!std::ranges::all_of(std::span(segments).subspan(1), &SegmentInfo::holdsSignatures)) {
      throw Error(ErrorCode::Corrupt, name + ": something has been appended to it");
    }
    reader = openEntry({{file.data(), segments.front().size}, std::make_shared<View>(file)}, name);
  }
  FullKey key(reader.opaque(kKeySection, {.program = ""}).load());
  if (key.id != id) throw Error(ErrorCode::Mismatch, name + ": it holds the entry of another key");
  return {std::move(reader), std::move(key)};
}

}  // namespace poppack::cache::detail
