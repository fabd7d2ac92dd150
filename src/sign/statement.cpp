#include "sign/statement.hpp"

#include <algorithm>

#include "support/content.hpp"
#include "support/fail.hpp"
#include "support/signing.hpp"

namespace poppack::sign::detail {
namespace {

struct SignatureFormat {
  const char* name;
  Algorithm algorithm;
  int number;
};
constexpr std::array kSignatureFormats{SignatureFormat{"ed25519-v2", Algorithm::Ed25519, 2},
                                       SignatureFormat{"ecdsa-p256-v2", Algorithm::EcdsaP256, 2},
                                       SignatureFormat{"ed25519-sha256", Algorithm::Ed25519, 1}};

// The fields before the chunk list: the purpose, the structure hash, and in format 2 the hash of
// the list.
constexpr std::size_t kFieldSize = sizeof(Sha256);
static_assert(3 * kFieldSize + sizeof(RawSignature) == poppack::detail::kSignatureOverhead);
constexpr std::uint64_t kSignedChunkSize = 1 << 20;
// Far past any limit, and far from an overflow.
constexpr std::uint64_t kMostChunks = 1ULL << 56;

// Keeps what the key signs for any other purpose from passing for a signature.
std::string purposeOf(int format) {
  return "Poppack file signature, format " + std::to_string(format);
}

const SignatureFormat* formatOf(const Section& signature) {
  const std::string name = signature.descriptor().format;
  const auto* found = std::ranges::find(kSignatureFormats, name, &SignatureFormat::name);
  return found == kSignatureFormats.end() ? nullptr : found;
}

}  // namespace

Subject::Subject(const Reader& file) : file_(file), sections_(file.sections()), firstChunks_{0} {
  for (const Section& section : sections_) {
    std::uint64_t chunks = 0;
    if (!poppack::detail::isInSignatureSegment(section)) {
      chunks = (section.size() + kSignedChunkSize - 1) / kSignedChunkSize;
    } else if (formatOf(section) != nullptr) {
      signatures_.push_back(section);
    }
    firstChunks_.push_back(std::min(firstChunks_.back() + chunks, kMostChunks));
  }
}

Sha256 Subject::structureHash() const {
  Sha256Stream hash;
  poppack::detail::encodeSignedStructure(file_, sections_, [&](Bytes piece) { hash.add(piece); });
  return hash.finish();
}

const Section* Subject::signatureOf(const Key& key) const {
  const auto found =
      std::find_if(signatures_.rbegin(), signatures_.rend(), [&](const Section& one) {
        return one.name() == key.id() && formatOf(one)->algorithm == key.algorithm();
      });
  return found == signatures_.rend() ? nullptr : &*found;
}

std::size_t Subject::placeOf(std::size_t section, std::uint64_t chunk) const {
  return (firstChunks_[section] + chunk) * sizeof(Sha256);
}

const char* formatFor(const Key& key) {
  return std::ranges::find(kSignatureFormats, key.algorithm(), &SignatureFormat::algorithm)->name;
}

std::vector<std::byte> makeSignature(const Subject& subject, Bytes chunkList,
                                     const std::function<RawSignature(Bytes message)>& sign) {
  std::vector<std::byte> payload;
  payload.reserve(chunkList.size() + poppack::detail::kSignatureOverhead);
  const auto add = [&](Bytes field) { std::ranges::copy(field, std::back_inserter(payload)); };
  add(purposeOf(2));
  add(subject.structureHash());
  add(Sha256Algorithm()(chunkList));
  const RawSignature signature = sign(payload);
  add(chunkList);
  add(signature);
  return payload;
}

View checkedChunkList(const Subject& subject, const Section& signature, const Key& key) {
  const auto require = [&](bool holds, const char* before, const char* after) {
    if (!holds)
      poppack::detail::fail(ErrorCode::Untrusted, "{}{}{}", before, shortId(key.id()), after);
  };
  const auto requireUnchanged = [&](bool holds) {
    require(holds, "it has been changed since key ", " signed it");
  };
  const int format = formatOf(signature)->number;
  const std::size_t listPlace = (format == 1 ? 2 : 3) * kFieldSize;
  const std::size_t listEnd = listPlace + subject.chunkListSize();
  requireUnchanged(signature.size() == listEnd + sizeof(RawSignature));

  const auto owner = std::make_shared<const View>(poppack::detail::contentOf(signature));
  const Bytes payload = *owner;
  const Bytes list = payload.first(listEnd).subspan(listPlace);
  const auto holds = [&](std::size_t field, Bytes value) {
    return std::ranges::equal(payload.subspan(field * kFieldSize, kFieldSize), value);
  };
  require(holds(0, purposeOf(format)) &&
              key.hasSigned(payload.first(format == 1 ? listEnd : listPlace),
                            payload.subspan(listEnd)) &&
              (format == 1 || holds(2, Sha256Algorithm()(list))),
          "the signature of key ", " is false");
  requireUnchanged(holds(1, subject.structureHash()));
  return {list, owner};
}

}  // namespace poppack::sign::detail
