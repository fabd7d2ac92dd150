#include <fmt/format.h>

#include <algorithm>

#include "base/call_context.hpp"
#include "poppack/sign.hpp"
#include "sign/key_file.hpp"
#include "sign/statement.hpp"

namespace poppack::sign {
namespace {

using namespace detail;

[[noreturn]] void distrust(const std::string& cause) { throw Error(ErrorCode::Untrusted, cause); }

std::string shortId(const std::string& id) { return id.substr(0, 16); }

// The payload, once it is known to be that key's word on this very structure.
Buffer checkedSignature(const Subject& subject, const Section& signature, const Key& key) {
  const std::string changed = "it has been changed since key " + shortId(key.id()) + " signed it";
  if (signature.size() != subject.signatureSize()) distrust(changed);
  Buffer payload = signature.load();
  if (!isSealedBy(payload, key))
    distrust("the signature of key " + shortId(key.id()) + " is false");
  if (!hasStructure(payload, subject.structureHash())) distrust(changed);
  return payload;
}

ChunkCheck checkAgainst(std::shared_ptr<const Subject> subject, Buffer payload) {
  return [subject = std::move(subject), sha256 = Sha256Algorithm(),
          hashes = std::make_shared<const Buffer>(std::move(payload))](
             std::size_t section, std::uint64_t chunk, Bytes decoded) {
    const Bytes expected = Bytes(*hashes).subspan(subject->placeOf(section, chunk), sizeof(Sha256));
    if (!std::ranges::equal(sha256(decoded), expected)) {
      distrust(fmt::format("chunk {} is not the one that was signed", chunk));
    }
  };
}

}  // namespace

TrustedKeys& TrustedKeys::addFile(const std::filesystem::path& file) {
  for (const Key& key : readKeys(file, Half::Public)) keys_.push_back(std::make_shared<Key>(key));
  return *this;
}

TrustedKeys& TrustedKeys::addPem(std::string_view pem) {
  for (const Key& key : Key::allIn(pem, Half::Public)) keys_.push_back(std::make_shared<Key>(key));
  return *this;
}

ChunkCheck TrustedKeys::operator()(const Reader& file) const {
  const auto subject = std::make_shared<const Subject>(file);
  const auto& signatures = subject->signatures();
  if (signatures.empty()) distrust("it is not signed");
  std::optional<Error> refusal;
  for (const auto& key : keys_) {
    const auto found = signatures.find(key->id());
    if (found == signatures.end()) continue;
    try {
      return checkAgainst(subject, checkedSignature(*subject, found->second, *key));
    } catch (const Error& error) {
      poppack::detail::rethrowIfStopped();
      if (!refusal) refusal = error;
    }
  }
  if (refusal) throw Error(*refusal);
  distrust(fmt::format("no trusted key has signed it; it has a signature of key {}{}",
                       shortId(signatures.begin()->first),
                       signatures.size() > 1 ? ", among others" : ""));
}

}  // namespace poppack::sign
