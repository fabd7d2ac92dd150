#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <openssl/sha.h>

#include <array>
#include <optional>
#include <string>

#include "poppack/poppack.hpp"

// The library behind the protocol of spec/conformance.md.
namespace poppack::conformance {

/// A request, or a map in a canonical descriptor.
class Fields {
 public:
  explicit Fields(const Attribute& map) : map_(map.as<Attributes>()) {}

  const Attribute& operator[](const std::string& key) const { return map_.at(key); }
  bool has(const std::string& key) const { return map_.contains(key) && map_.at(key) != nullptr; }
  const std::string& text(const std::string& key) const { return map_.at(key).as<std::string>(); }
  bool flag(const std::string& key) const { return map_.at(key).as<bool>(); }
  const Attribute::List& list(const std::string& key) const {
    return map_.at(key).as<Attribute::List>();
  }

 private:
  Attributes map_;
};

inline std::string hexOf(Bytes bytes) {
  const auto* first = reinterpret_cast<const unsigned char*>(bytes.data());
  return fmt::format("{:02x}", fmt::join(first, first + bytes.size(), ""));
}

inline std::string sha256HexOf(Bytes bytes) {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> sum{};
  SHA256(reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size(), sum.data());
  return hexOf(sum);
}

inline Attribute valueInHex(const std::string& hex) {
  Attribute::Blob bytes;
  for (std::size_t at = 0; at < hex.size(); at += 2) {
    bytes.push_back(static_cast<std::byte>(std::stoi(hex.substr(at, 2), nullptr, 16)));
  }
  return bytes.empty() ? Attributes() : Attribute::fromCanonicalBytes(bytes);
}

template <typename T = std::uint32_t>
T numberIn(const Attribute& value) {
  return static_cast<T>(value.as<std::uint64_t>());
}

template <typename T = std::uint32_t>
std::vector<T> numbersIn(const Attribute::List& list) {
  std::vector<T> numbers;
  for (const Attribute& item : list) numbers.push_back(numberIn<T>(item));
  return numbers;
}

inline Target targetFrom(const Fields& fields) {
  Target target;
  for (const auto& [key, value] : fields["properties"].as<Attributes>()) {
    target.properties[key] = value.as<std::string>();
  }
  for (const Attribute& one : fields.list("features"))
    target.features.insert(one.as<std::string>());
  return target;
}

/// `keyId` is empty if no keys were given.
inline Attributes withSigner(Attributes answer, const std::string& keyId) {
  if (!keyId.empty()) answer["signed_by"] = keyId;
  return answer;
}

/// Nothing if `op` is not a reader's.
std::optional<Attributes> answerAsReader(const Fields& request);
void actAsWriter(const Fields& request);

}  // namespace poppack::conformance
