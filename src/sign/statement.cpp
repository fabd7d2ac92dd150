#include "sign/statement.hpp"

#include <algorithm>

namespace poppack::sign::detail {
namespace {

// Keeps what the key signs for any other purpose from passing for a signature.
constexpr std::string_view kPurpose = "Poppack file signature, format 1";
constexpr std::size_t kStructurePlace = kPurpose.size();
constexpr std::size_t kChunksPlace = kStructurePlace + sizeof(Sha256);
constexpr std::uint64_t kSignedChunkSize = 1 << 20;
// Far past any limit, and far from an overflow.
constexpr std::uint64_t kMostChunks = 1ULL << 56;

Bytes messageOf(Bytes payload) { return payload.first(payload.size() - sizeof(Ed25519)); }

Attribute segmentItem(const SegmentInfo& segment, std::size_t sectionCount) {
  Attributes programs;
  for (const auto& [name, hash] : segment.programs) programs.emplace(name, hash.toHex());
  return Attribute::List{segment.attributes, std::move(programs), sectionCount};
}

Attribute sectionItem(const Section& section) {
  Attribute::List item;
  item.reserve(4);
  item.push_back(section.canonical());
  item.emplace_back(section.size());
  item.emplace_back(section.digest().toHex());
  item.push_back(section.layout() == Layout::Alias ? section.original()->canonical() : Attribute());
  return item;
}

}  // namespace

Subject::Subject(const Reader& file)
    : segments_(file.segments()), sections_(file.sections()), firstChunks_{0} {
  for (const Section& section : sections_) {
    std::uint64_t chunks = 0;
    if (!segments_[section.segment()].holdsSignatures) {
      chunks = (section.size() + kSignedChunkSize - 1) / kSignedChunkSize;
    } else if (section.descriptor().format == kSignatureFormat) {
      signatures_.insert_or_assign(std::string(section.name()), section);
    }
    firstChunks_.push_back(std::min(firstChunks_.back() + chunks, kMostChunks));
  }
}

Sha256 Subject::structureHash() const {
  Sha256Stream hash;
  for (std::size_t number = 0; number < segments_.size(); ++number) {
    if (segments_[number].holdsSignatures) continue;
    const auto begin = std::ranges::lower_bound(sections_, number, {}, &Section::segment);
    const std::span own(begin, std::ranges::upper_bound(sections_, number, {}, &Section::segment));
    hash.add(segmentItem(segments_[number], own.size()).canonicalBytes());
    for (const Section& section : own) hash.add(sectionItem(section).canonicalBytes());
  }
  return hash.finish();
}

std::size_t Subject::signatureSize() const {
  return placeOf(sections_.size(), 0) + sizeof(Ed25519);
}

std::size_t Subject::placeOf(std::size_t section, std::uint64_t chunk) const {
  return kChunksPlace + (firstChunks_[section] + chunk) * sizeof(Sha256);
}

void seal(MutableBytes payload, const Sha256& structure, const Key& key) {
  std::ranges::copy(Bytes(kPurpose), payload.data());
  std::ranges::copy(structure, payload.data() + kStructurePlace);
  std::ranges::copy(key.sign(messageOf(payload)), payload.last(sizeof(Ed25519)).data());
}

bool isSealedBy(Bytes payload, const Key& key) {
  return std::ranges::equal(payload.first(kPurpose.size()), Bytes(kPurpose)) &&
         key.hasSigned(messageOf(payload), payload.last(sizeof(Ed25519)));
}

bool hasStructure(Bytes payload, const Sha256& structure) {
  return std::ranges::equal(payload.subspan(kStructurePlace, structure.size()), structure);
}

}  // namespace poppack::sign::detail
