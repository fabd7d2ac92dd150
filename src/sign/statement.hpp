#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "poppack/reader.hpp"
#include "sign/crypto.hpp"

// The bytes of a signature, and what of a file they cover. See spec/signatures.md.
namespace poppack::sign::detail {

/// A file as signatures see it. Immutable.
class Subject {
 public:
  explicit Subject(const Reader& file);

  /// Those of a known format, in file order.
  const std::vector<Section>& signatures() const { return signatures_; }
  /// The last that names `key`, or null.
  const Section* signatureOf(const Key& key) const;
  /// Of all that is covered, but for the payloads.
  Sha256 structureHash() const;

  std::size_t chunkListSize() const { return placeOf(sections_.size(), 0); }
  /// Where the chunk list has the SHA-256 of a chunk, as a ChunkCheck names it.
  std::size_t placeOf(std::size_t section, std::uint64_t chunk) const;

 private:
  Reader file_;
  std::vector<Section> sections_;
  std::vector<std::uint64_t> firstChunks_;  // One for each section, and then the total.
  std::vector<Section> signatures_;
};

/// The `format` of the sections that `key` writes.
const char* formatFor(const Key& key);

/// The payload of a new signature.
std::vector<std::byte> makeSignature(const Subject& subject, Bytes chunkList,
                                     const std::function<RawSignature(Bytes message)>& sign);

/// The chunk list of `signature`, once that is known to be the word of `key` on this very subject.
/// Otherwise throws Error(Untrusted).
View checkedChunkList(const Subject& subject, const Section& signature, const Key& key);

/// Enough of a key's id for a message.
inline std::string shortId(std::string_view id) { return std::string(id.substr(0, 16)); }

}  // namespace poppack::sign::detail
