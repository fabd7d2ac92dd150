#include "container/write/pending_signature.hpp"

#include <algorithm>

#include "container/read/catalog.hpp"
#include "container/write/write_step.hpp"
#include "format/descriptor_codec.hpp"
#include "poppack/stream_reader.hpp"
#include "support/fail.hpp"

namespace poppack::detail {

PendingSignature::PendingSignature(Signer signer, const Limits& limits)
    : signer_(std::move(signer)),
      options_(std::make_shared<const ReaderOptions>(ReaderOptions{.limits = limits})) {}

// Takes the hashes where a reader would check them, and so on all of its threads.
void PendingSignature::addFile(const Input& file, const ReaderOptions& reading) {
  std::vector<std::size_t> firstHashes;
  ReaderOptions recording = reading;
  recording.trustedKeys = [&](const Reader& opened) -> Approval {
    const ChunkCheck earlier = reading.trustedKeys ? reading.trustedKeys(opened).check : nullptr;
    if (reading.trustedKeys && !earlier) return earlier;
    segments_ = Access::catalog(opened).segments;
    for (const auto& segment : segments_) {
      for (const Entry& entry : segment->index.tables().entries) {
        firstHashes.push_back(reserveHashes(segment->holdsSignatures() ? 0 : entry.size));
      }
    }
    return ChunkCheck([&, earlier](std::size_t section, std::uint64_t chunk, Bytes decoded) {
      if (earlier) earlier(section, chunk, decoded);
      hashes_[firstHashes[section] + chunk] = Access::key(signer_).hash(decoded);
    });
  };
  verify(file, recording);
}

void PendingSignature::addSegment(SegmentEncoder& encoder, const SegmentRules& rules) {
  Segment segment{Source::fromMemory(Bytes()), options_,        0, {},
                  encoder.finalIndex(rules),   segments_.size()};
  const std::span<const Entry> entries = segment.index.tables().entries;
  segment.footer.kinds = kindsOf(entries);
  for (const Entry& entry : entries) {
    if (segment.holdsSignatures()) break;
    const std::size_t first = reserveHashes(entry.size);
    std::ranges::copy(encoder.signedHashes().subspan(entry.firstChunk, chunkCount(entry.size)),
                      hashes_.data() + first);
  }
  segments_.push_back(std::make_shared<const Segment>(std::move(segment)));
}

bool PendingSignature::isAlreadySigned() const {
  return Access::key(signer_).hasSigned(reader(), hashes_);
}

bool PendingSignature::wasChangedSinceSigning() const {
  const std::vector<Section> signatures = reader().sections(Kind::Signature);
  return std::ranges::count(signatures, signer_.id(), &Section::name) != 0 && !isAlreadySigned();
}

void PendingSignature::sign() {
  checkLimit(segments_.size() + 1, options_->limits.maxSegments, "the number of segments",
             "maxSegments");
  signature_ = Access::key(signer_).sign(reader(), hashes_);
}

void PendingSignature::writeTo(BufferedSink& out, std::optional<std::uint64_t> appendedTo) const {
  const Limits& limits = options_->limits;
  const Bytes payload = signature_.payload;
  const SectionInfo info =
      DescriptorEncoder(limits).encode({Kind::Signature, signature_.descriptor});
  SegmentRules rules;
  rules.admit(info, limits);
  SegmentEncoder encoder(out, {}, limits, {});
  encoder.beginSection({.size = payload.size()}, info);
  for (Bytes left = payload; !left.empty();) {
    encoder.addChunk(
        rawChunk(takeFront(left, std::min<std::uint64_t>(kChunkSize, left.size())), {}));
  }
  encoder.endSection();
  encoder.finish(rules, appendedTo);
}

std::size_t PendingSignature::reserveHashes(std::uint64_t payloadSize) {
  const std::size_t first = hashes_.size();
  const std::uint64_t count = first + chunkCount(payloadSize);
  checkLimit(count * sizeof(SignedHash) + kSignatureOverhead, options_->limits.maxSignatureSize,
             "the size of the signature", "maxSignatureSize");
  hashes_.resize(count);
  return first;
}

Reader PendingSignature::reader() const {
  return Access::readerOf<Reader>(std::make_shared<const Catalog>(Catalog{options_, segments_}));
}

}  // namespace poppack::detail
