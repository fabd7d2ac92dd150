#include <fmt/format.h>

#include <algorithm>

#include "poppack/sign.hpp"
#include "sign/key_file.hpp"
#include "sign/statement.hpp"
#include "support/call_context.hpp"

namespace poppack::sign {
namespace {

using namespace detail;

[[noreturn]] void distrust(const std::string& cause) { throw Error(ErrorCode::Untrusted, cause); }

ChunkCheck checkAgainst(std::shared_ptr<const Subject> subject, View chunkList) {
  return [subject = std::move(subject), sha256 = Sha256Algorithm(), list = std::move(chunkList)](
             std::size_t section, std::uint64_t chunk, Bytes decoded) {
    const Bytes expected = Bytes(list).subspan(subject->placeOf(section, chunk), sizeof(Sha256));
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

Approval TrustedKeys::operator()(const Reader& file) const {
  const auto subject = std::make_shared<const Subject>(file);
  const std::vector<Section>& signatures = subject->signatures();
  if (signatures.empty()) distrust("it is not signed");
  std::optional<Error> refusal;
  for (const auto& key : keys_) {
    const Section* signature = subject->signatureOf(*key);
    if (signature == nullptr) continue;
    const ChunkCheck check = poppack::detail::tolerating(
        [&] { return checkAgainst(subject, checkedChunkList(*subject, *signature, *key)); },
        [&](const Error& error) {
          if (!refusal) refusal = error;
          return nullptr;
        });
    if (check) return {check, key->id()};
  }
  if (refusal) throw Error(*refusal);
  distrust(fmt::format("no trusted key has signed it; it has a signature of key {}{}",
                       shortId(signatures.back().name()),
                       signatures.size() > 1 ? ", among others" : ""));
}

}  // namespace poppack::sign
