#pragma once

#include <map>
#include <string>
#include <vector>

#include "poppack/reader.hpp"
#include "sign/crypto.hpp"

// The bytes of a signature, and what of a file they cover. See spec/signatures.md.
namespace poppack::sign::detail {

inline constexpr const char* kSignatureFormat = "ed25519-sha256";

/// A file as signatures see it. Immutable.
class Subject {
 public:
  explicit Subject(const Reader& file);

  /// The last signature of each key, by its id.
  const std::map<std::string, Section>& signatures() const { return signatures_; }
  /// Of all that is covered, but for the payloads.
  Sha256 structureHash() const;

  /// The size of a signature's payload.
  std::size_t signatureSize() const;
  /// Where that payload has the SHA-256 of a chunk, as a ChunkCheck names it.
  std::size_t placeOf(std::size_t section, std::uint64_t chunk) const;

 private:
  std::vector<SegmentInfo> segments_;
  std::vector<Section> sections_;
  std::vector<std::uint64_t> firstChunks_;  // One for each section, and then the total.
  std::map<std::string, Section> signatures_;
};

/// Completes a payload that has its chunks' hashes.
void seal(MutableBytes payload, const Sha256& structure, const Key& key);
/// Whether `key` sealed `payload`, which has the size of one.
bool isSealedBy(Bytes payload, const Key& key);
bool hasStructure(Bytes payload, const Sha256& structure);

}  // namespace poppack::sign::detail
