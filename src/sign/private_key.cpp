#include <algorithm>

#include "base/call_context.hpp"
#include "poppack/sign.hpp"
#include "poppack/stream_reader.hpp"
#include "poppack/writer.hpp"
#include "sign/key_file.hpp"
#include "sign/statement.hpp"

namespace poppack::sign {
namespace {

using namespace detail;

std::shared_ptr<const Key> onlyKeyOf(const std::vector<Key>& keys) {
  if (keys.size() > 1) throw Error(ErrorCode::InvalidArgument, "there are several private keys");
  return std::make_shared<Key>(keys.front());
}

class NewSignature {
 public:
  // Takes the hashes where a reader would check them, and so on all of its threads.
  NewSignature(const Input& file, const Key& key, const ReaderOptions& options) : id_(key.id()) {
    const auto record = [&](const Reader& reader) -> ChunkCheck {
      const std::size_t size = subject_.emplace(reader).signatureSize();
      if (size > options.limits.maxSignatureSize) {
        throw Error(ErrorCode::LimitExceeded,
                    "the signature would be over Limits::maxSignatureSize");
      }
      payload_.resize(size);
      const ChunkCheck earlier = options.trustedKeys ? options.trustedKeys(reader) : nullptr;
      if (options.trustedKeys && !earlier) return nullptr;
      return [this, earlier, sha256 = Sha256Algorithm()](std::size_t section, std::uint64_t chunk,
                                                         Bytes decoded) {
        if (earlier) earlier(section, chunk, decoded);
        std::ranges::copy(sha256(decoded), &payload_[subject_->placeOf(section, chunk)]);
      };
    };
    verify(file, {.threads = options.threads,
                  .limits = options.limits,
                  .onProgress = options.onProgress,
                  .trustedKeys = record,
                  .bases = options.bases});
    seal(payload_, subject_->structureHash(), key);
  }

  // Ed25519 gives the same bytes each time.
  bool isInTheFile() const {
    const poppack::detail::InternalCalls internal;
    const auto found = subject_->signatures().find(id_);
    return found != subject_->signatures().end() && found->second.size() == payload_.size() &&
           std::ranges::equal(found->second.load(), payload_);
  }

  void commitTo(Writer& writer) const {
    const poppack::detail::InternalCalls internal;
    writer.addSignature({.name = id_, .format = kSignatureFormat}, payload_);
    writer.close();
  }

 private:
  std::string id_;
  std::optional<Subject> subject_;
  std::vector<std::byte> payload_;
};

}  // namespace

PrivateKey PrivateKey::generate(const std::filesystem::path& file) {
  const auto key = std::make_shared<Key>(Key::generate());
  writeKeyPair(*key, file);
  return PrivateKey(key);
}

PrivateKey PrivateKey::fromFile(const std::filesystem::path& file) {
  return PrivateKey(onlyKeyOf(readKeys(file, Half::Private)));
}

PrivateKey PrivateKey::fromPem(std::string_view pem) {
  return PrivateKey(onlyKeyOf(Key::allIn(pem, Half::Private)));
}

std::string PrivateKey::id() const { return key_->id(); }

std::string PrivateKey::publicPem() const { return key_->toPem(Half::Public); }

void PrivateKey::sign(const std::filesystem::path& file, const ReaderOptions& options) const {
  // Its lock is taken first, so that no append comes between the reading and the signature.
  Writer writer = Writer::append(file, {.sync = true, .limits = options.limits});
  const NewSignature signature(file, *key_, options);
  signature.isInTheFile() ? writer.abandon() : signature.commitTo(writer);
}

void PrivateKey::writeSignature(const Input& file, const Output& out,
                                const ReaderOptions& options) const {
  const NewSignature signature(file, *key_, options);
  Writer writer(out, {.limits = options.limits});
  signature.commitTo(writer);
}

}  // namespace poppack::sign
