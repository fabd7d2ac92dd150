// The small reader with real zstd and OpenSSL, for its tests and its fuzzer.
#pragma once

#include <openssl/core_names.h>
#include <openssl/ec.h>
#include <openssl/evp.h>
#include <zstd.h>

#include <array>
#include <cstring>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "poppack/poppack.hpp"
#include "poppack/poppack_lite.h"

namespace poppack::test {

template <typename T>
std::unique_ptr<T, void (*)(T*)> owning(T* object, void (*release)(T*)) {
  return {object, release};
}

inline int signatureHolds(EVP_PKEY* key, const EVP_MD* digest, const void* message,
                          std::size_t size, const std::uint8_t* seal, std::size_t sealSize) {
  const auto context = owning(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  if (EVP_DigestVerifyInit(context.get(), nullptr, digest, nullptr, key) != 1) return 0;
  return EVP_DigestVerify(context.get(), seal, sealSize, static_cast<const std::uint8_t*>(message),
                          size);
}

inline int ed25519Holds(void* /*context*/, const std::uint8_t* key, const void* message,
                        std::size_t size, const std::uint8_t* seal) {
  const auto parsed =
      owning(EVP_PKEY_new_raw_public_key(EVP_PKEY_ED25519, nullptr, key, 32), EVP_PKEY_free);
  return signatureHolds(parsed.get(), nullptr, message, size, seal, 64);
}

inline int p256Holds(void* /*context*/, const std::uint8_t* key, const void* message,
                     std::size_t size, const std::uint8_t* seal) {
  std::string curve = "P-256";
  std::string point(key, key + 33);
  std::array parameters{
      OSSL_PARAM_construct_utf8_string(OSSL_PKEY_PARAM_GROUP_NAME, curve.data(), 0),
      OSSL_PARAM_construct_octet_string(OSSL_PKEY_PARAM_PUB_KEY, point.data(), point.size()),
      OSSL_PARAM_construct_end()};
  const auto maker = owning(EVP_PKEY_CTX_new_from_name(nullptr, "EC", nullptr), EVP_PKEY_CTX_free);
  EVP_PKEY* made = nullptr;
  EVP_PKEY_fromdata_init(maker.get());
  EVP_PKEY_fromdata(maker.get(), &made, EVP_PKEY_PUBLIC_KEY, parameters.data());
  const auto parsed = owning(made, EVP_PKEY_free);

  const auto numbers = owning(ECDSA_SIG_new(), ECDSA_SIG_free);
  ECDSA_SIG_set0(numbers.get(), BN_bin2bn(seal, 32, nullptr), BN_bin2bn(seal + 32, 32, nullptr));
  std::array<std::uint8_t, 72> der{};
  std::uint8_t* end = der.data();
  const int derSize = i2d_ECDSA_SIG(numbers.get(), &end);
  return signatureHolds(made, EVP_sha256(), message, size, der.data(), derSize);
}

inline std::string textOf(const poppack_lite_text& text) { return {text.data, text.size}; }

/// A map's canonical bytes.
inline Attribute::Blob bytesOf(const poppack_lite_value& map) {
  Attribute::Blob bytes(5 + map.size);
  bytes[0] = static_cast<std::byte>(map.type);
  for (int i = 0; i < 4; ++i) bytes[1 + i] = static_cast<std::byte>(map.number >> 8 * i);
  if (map.size > 0) std::memcpy(&bytes[5], map.data, map.size);
  return bytes;
}

/// The ids of the keys that claim to have signed a file.
inline std::vector<std::string> signersOf(const Input& input) {
  std::vector<std::string> ids;
  for (const Section& one : Reader(input).sections(Kind::Signature)) ids.emplace_back(one.name());
  return ids;
}

enum class Way { InPlace, ByFunction };
inline constexpr std::array kWays{Way::InPlace, Way::ByFunction};

/// A file for the small reader. Tests may change its fields before they open it.
class LiteFile {
 public:
  LiteFile(std::string file, Way way, std::vector<std::string> trusted = {})
      : bytes(std::move(file)), keys_(std::move(trusted)) {
    input.size = bytes.size();
    input.context = this;
    if (way == Way::InPlace) input.data = bytes.data();
    if (way == Way::ByFunction) input.read = copy;
    input.zstd = [](void*, void* out, std::size_t capacity, const void* frame, std::size_t size) {
      return ZSTD_decompress(out, capacity, frame, size);
    };
    for (const std::string& key : keys_) ids_.push_back(key.c_str());
    trust = {ids_.data(), ids_.size(), start, add, finish, ed25519Holds, p256Holds, sha256_.get()};
  }
  LiteFile(const LiteFile&) = delete;
  LiteFile& operator=(const LiteFile&) = delete;

  /// The scratch space is not aligned, and a sanitizer guards its end.
  poppack_lite_status open(std::size_t scratchSize = 1 << 16) {
    if (scratch_.size() != scratchSize + 1) scratch_ = std::vector<char>(scratchSize + 1);
    input.scratch = scratch_.data() + 1;
    input.scratch_size = scratchSize;
    return keys_.empty() ? poppack_lite_open(&reader, &input)
                         : poppack_lite_open_signed(&reader, &input, &trust);
  }

  /// Empty if there is none.
  poppack_lite_section section(std::size_t number) {
    poppack_lite_section found;
    status = poppack_lite_section_at(&reader, number, &found);
    return found;
  }

  /// Leaves the outcome in `status`.
  std::string read(const poppack_lite_section& from, std::uint64_t offset = 0,
                   std::optional<std::size_t> size = {}) {
    std::string out(size.value_or(from.size - offset), '?');
    status = poppack_lite_read(&from, offset, out.data(), out.size());
    return out;
  }

  std::string bytes;
  poppack_lite_input input{};
  poppack_lite_trust trust{};
  poppack_lite_reader reader{};
  poppack_lite_status status = POPPACK_LITE_OK;
  /// Sees what each call of the read function is about to give. It may change that, or fail it.
  std::function<bool(std::uint64_t offset, std::span<char> out)> onRead{};

 private:
  static std::size_t copy(void* context, std::uint64_t offset, void* out, std::size_t size) {
    const auto& self = *static_cast<LiteFile*>(context);
    const std::span chars(static_cast<char*>(out), size);
    if (self.bytes.copy(chars.data(), size, offset) != size) std::abort();
    return !self.onRead || self.onRead(offset, chars) ? size : 0;
  }
  static void start(void* context) {
    EVP_DigestInit(static_cast<EVP_MD_CTX*>(context), EVP_sha256());
  }
  static void add(void* context, const void* data, std::size_t size) {
    EVP_DigestUpdate(static_cast<EVP_MD_CTX*>(context), data, size);
  }
  static void finish(void* context, std::uint8_t* hash) {
    EVP_DigestFinal(static_cast<EVP_MD_CTX*>(context), hash, nullptr);
  }

  std::vector<std::string> keys_;
  std::vector<const char*> ids_;
  std::vector<char> scratch_;
  std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)> sha256_{EVP_MD_CTX_new(), EVP_MD_CTX_free};
};

}  // namespace poppack::test
