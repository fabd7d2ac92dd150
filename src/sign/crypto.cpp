#include "sign/crypto.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/pem.h>

#include <climits>

#include "base/text.hpp"
#include "poppack/error.hpp"

namespace poppack::sign::detail {
namespace {

// Each failure empties this thread's queue, which the program's own use of OpenSSL shares.
[[noreturn]] void refuseKey(const std::string& cause) {
  ERR_clear_error();
  throw Error(ErrorCode::InvalidArgument, cause);
}

void mustSucceed(bool succeeded, const char* action) {
  if (succeeded) return;
  const char* reason = ERR_reason_error_string(ERR_peek_last_error());
  ERR_clear_error();
  throw Error(ErrorCode::Unsupported,
              fmt::format("OpenSSL cannot {}: {}", action, reason != nullptr ? reason : "failed"));
}

const unsigned char* octets(Bytes bytes) {
  return reinterpret_cast<const unsigned char*>(bytes.data());
}
unsigned char* octetsToFill(MutableBytes bytes) {
  return reinterpret_cast<unsigned char*>(bytes.data());
}

std::shared_ptr<EVP_MD_CTX> newDigestContext() {
  std::shared_ptr<EVP_MD_CTX> context(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  mustSucceed(context != nullptr, "allocate");
  return context;
}

struct PemBlock {
  PemBlock() = default;
  PemBlock(const PemBlock&) = delete;
  PemBlock& operator=(const PemBlock&) = delete;
  ~PemBlock() {
    OPENSSL_free(label);
    OPENSSL_free(headers);
    OPENSSL_clear_free(der, static_cast<std::size_t>(size));
  }

  char* label = nullptr;
  char* headers = nullptr;
  unsigned char* der = nullptr;
  long size = 0;
};

std::shared_ptr<EVP_PKEY> decodeKey(const PemBlock& block, Half half) {
  const std::string_view label = block.label;
  if (half == Half::Private && label == "ENCRYPTED PRIVATE KEY") {
    refuseKey("the key has a passphrase; `openssl pkey -in FILE` gives it without one");
  }
  if (half == Half::Public && label.ends_with("PRIVATE KEY")) {
    refuseKey("it holds a private key, where the public one is needed");
  }
  const std::string wanted = half == Half::Public ? "PUBLIC KEY" : "PRIVATE KEY";
  if (label != wanted) {
    refuseKey(fmt::format("it holds a {}, not a \"{}\"", poppack::detail::quote(label), wanted));
  }
  const unsigned char* der = block.der;
  std::shared_ptr<EVP_PKEY> key(
      (half == Half::Public ? d2i_PUBKEY : d2i_AutoPrivateKey)(nullptr, &der, block.size),
      EVP_PKEY_free);
  if (!key) refuseKey("the key is damaged");
  if (EVP_PKEY_is_a(key.get(), "ED25519") != 1) {
    refuseKey(fmt::format("the key is {}, not Ed25519", EVP_PKEY_get0_type_name(key.get())));
  }
  return key;
}

// But for those that are commented out.
std::size_t blocksBegunIn(std::string_view pem) {
  std::size_t count = 0;
  for (auto at = pem.find("-----BEGIN"); at != pem.npos; at = pem.find("-----BEGIN", at + 1)) {
    count += pem[pem.rfind('\n', at) + 1] == '#' ? 0U : 1U;
  }
  return count;
}

}  // namespace

Sha256Algorithm::Sha256Algorithm()
    : digest_(EVP_MD_fetch(nullptr, "SHA256", nullptr), EVP_MD_free) {
  mustSucceed(digest_ != nullptr, "find SHA-256");
}

Sha256Stream::Sha256Stream(const Sha256Algorithm& algorithm) : context_(newDigestContext()) {
  mustSucceed(EVP_DigestInit_ex(context_.get(), algorithm.digest_.get(), nullptr) == 1,
              "start SHA-256");
}

Sha256Stream& Sha256Stream::add(Bytes bytes) {
  mustSucceed(EVP_DigestUpdate(context_.get(), bytes.data(), bytes.size()) == 1, "hash");
  return *this;
}

Sha256 Sha256Stream::finish() {
  Sha256 hash{};
  mustSucceed(EVP_DigestFinal_ex(context_.get(), octetsToFill(hash), nullptr) == 1, "hash");
  return hash;
}

Sha256 Sha256Algorithm::operator()(Bytes bytes) const {
  return Sha256Stream(*this).add(bytes).finish();
}

Key::Key(std::shared_ptr<EVP_PKEY> key) : key_(std::move(key)) {
  std::array<unsigned char, 32> raw{};
  std::size_t size = raw.size();
  mustSucceed(key_ && EVP_PKEY_get_raw_public_key(key_.get(), raw.data(), &size) == 1,
              "make an Ed25519 key");
  id_ = fmt::format("{:02x}", fmt::join(raw, ""));
}

Key Key::generate() { return Key({EVP_PKEY_Q_keygen(nullptr, nullptr, "ED25519"), EVP_PKEY_free}); }

std::vector<Key> Key::allIn(std::string_view pem, Half half) {
  if (pem.empty() || pem.size() > INT_MAX) refuseKey("it holds no key in PEM");
  const std::shared_ptr<BIO> in(BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size())),
                                BIO_free);
  mustSucceed(in != nullptr, "allocate");
  std::vector<Key> keys;
  std::size_t blocks = 0;
  for (;; ++blocks) {
    PemBlock block;
    if (PEM_read_bio(in.get(), &block.label, &block.headers, &block.der, &block.size) != 1) break;
    if (half == Half::Private && block.label == std::string_view("PUBLIC KEY")) continue;
    keys.push_back(Key(decodeKey(block, half)));
  }
  // OpenSSL passes over a block whose first line is indented, or joined to the line before.
  if (blocks != blocksBegunIn(pem))
    refuseKey("its PEM is damaged: check the line breaks and indentation");
  if (keys.empty())
    refuseKey(blocks == 0 ? "it holds no key in PEM"
                          : "it holds a public key, where the private one is needed");
  ERR_clear_error();
  return keys;
}

std::string Key::toPem(Half half) const {
  const std::shared_ptr<BIO> out(BIO_new(BIO_s_secmem()), BIO_free);
  mustSucceed(
      out && (half == Half::Public ? PEM_write_bio_PUBKEY(out.get(), key_.get())
                                   : PEM_write_bio_PrivateKey(out.get(), key_.get(), nullptr,
                                                              nullptr, 0, nullptr, nullptr)) == 1,
      "write a key");
  char* text = nullptr;
  const long size = BIO_get_mem_data(out.get(), &text);
  return {text, static_cast<std::size_t>(size)};
}

Ed25519 Key::sign(Bytes message) const {
  const auto context = newDigestContext();
  Ed25519 signature{};
  std::size_t size = signature.size();
  mustSucceed(EVP_DigestSignInit(context.get(), nullptr, nullptr, nullptr, key_.get()) == 1 &&
                  EVP_DigestSign(context.get(), octetsToFill(signature), &size, octets(message),
                                 message.size()) == 1,
              "sign");
  return signature;
}

bool Key::hasSigned(Bytes message, Bytes signature) const {
  const auto context = newDigestContext();
  mustSucceed(EVP_DigestVerifyInit(context.get(), nullptr, nullptr, nullptr, key_.get()) == 1,
              "check a signature");
  const int verdict = EVP_DigestVerify(context.get(), octets(signature), signature.size(),
                                       octets(message), message.size());
  ERR_clear_error();
  return verdict == 1;
}

}  // namespace poppack::sign::detail
