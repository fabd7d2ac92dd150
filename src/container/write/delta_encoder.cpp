#include "container/write/delta_encoder.hpp"

#include <bit>

#include "support/parallel.hpp"

namespace poppack::detail {
namespace {

std::size_t wordSizeOf(const SectionInfo& section) {
  if (section.kind() != Kind::Tensor && section.kind() != Kind::Feed) return 0;
  const ElementType type = section.tensorInfo().type;
  const std::size_t size = type.blockBytes();
  return type.blockElements() == 1 && std::has_single_bit(size) ? std::min<std::size_t>(size, 8)
                                                                : 1;
}

// By a sample. Code that has moved differs almost everywhere.
bool isMostlyEqual(Bytes a, Bytes b) {
  constexpr std::size_t kSampled = 8;
  constexpr std::size_t kStride = 521;
  std::size_t differing = 0;
  for (std::size_t at = 0; at + kSampled <= a.size(); at += kStride) {
    differing += equalBytes(a.subspan(at, kSampled), b.subspan(at, kSampled)) ? 0 : 1;
  }
  return differing <= a.size() / kStride / 4;
}

Window windowAt(std::uint64_t offset, std::uint64_t size) {
  return {{offset, static_cast<std::uint32_t>(size)}};
}

}  // namespace

DeltaBase::DeltaBase(const Bases& bases, const Section& base, const SectionInfo& section)
    : bases_(bases), digest_(base.digest()), size_(base.size()), wordSize_(wordSizeOf(section)) {}

EncodedChunk DeltaEncoder::encode(const NewChunk& chunk, DeltaBase* base, Scratch& scratch) {
  const auto alone = [&] {
    return encoder_.encode(chunk.bytes, chunk.filter, chunk.level, scratch);
  };
  if (base == nullptr) return alone();
  std::optional<Candidate> best = asChanges(chunk, *base);
  const auto isUnder = [&](std::size_t size) { return best && best->delta.storedSize() < size; };
  // An array never gets a window from elsewhere, so that it can be updated in place.
  if (base->wordSize_ == 0 && !isUnder(chunk.bytes.size() / 256)) {
    const std::optional<Candidate> other = afterWindow(chunk, *base);
    if (other && !isUnder(other->delta.storedSize())) best = other;
  }
  if (!isUnder(chunk.bytes.size() / 4)) {
    const EncodedChunk plain = alone();
    if (!best || !isUnder(plain.stored.size())) return plain;
  }
  const MutableBytes stored = scratch.get(best.value().delta.storedSize());
  best.value().delta.store(stored);
  return {best.value().codec, stored};
}

std::optional<DeltaEncoder::Candidate> DeltaEncoder::asChanges(const NewChunk& chunk,
                                                               const DeltaBase& base) {
  if (!fitsWithin(chunk.offset, chunk.bytes.size(), base.size_)) return std::nullopt;
  const Window window = windowAt(chunk.offset, chunk.bytes.size());
  const Bytes before = read(base, window);
  if (base.wordSize_ == 0 && !isMostlyEqual(before, chunk.bytes)) return std::nullopt;
  // A feed of the wrong size is refused only at its end.
  const bool isWords = base.wordSize_ != 0 && before.size() % base.wordSize_ == 0;
  const Bytes body = encoder_.encodeChanges(before, chunk.bytes, isWords ? base.wordSize_ : 1);
  return Candidate{Codec::Changes, {base.digest_, chunk.hash, window, body}};
}

std::optional<DeltaEncoder::Candidate> DeltaEncoder::afterWindow(const NewChunk& chunk,
                                                                 DeltaBase& base) {
  const Window window =
      base.isSearched() ? finderOf(base).windowFor(chunk.bytes) : windowAt(0, base.size_);
  if (window.empty()) return std::nullopt;
  const Bytes body = encoder_.encodeAfter(read(base, window), chunk.bytes, chunk.level);
  return Candidate{Codec::Prefix, {base.digest_, chunk.hash, window, body}};
}

const WindowFinder& DeltaEncoder::finderOf(DeltaBase& base) {
  const std::unique_lock lock = lockHeedingStop(base.mutex_);
  if (base.finder_) return *base.finder_;
  WindowFinder finder(base.size_);
  for (std::uint64_t offset = 0; offset < base.size_; offset += kChunkSize) {
    finder.add(offset, read(base, windowAt(offset, std::min(kChunkSize, base.size_ - offset))));
  }
  return base.finder_.emplace(std::move(finder));
}

Bytes DeltaEncoder::read(const DeltaBase& base, const Window& window) {
  const MutableBytes bytes = window_.get(WindowFinder::kWindowSize).first(sizeOf(window));
  reader_.readWindow(base.bases_, base.digest_, window, bytes);
  return bytes;
}

}  // namespace poppack::detail
