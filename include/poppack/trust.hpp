#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <utility>

#include "poppack/buffer.hpp"

// The types of the options `trustedKeys` and `signingKey`. poppack/sign.hpp makes their values.
namespace poppack {

class Reader;
namespace detail {
class SigningKey;
}  // namespace detail

/// Checks payload bytes before a Reader returns them. It is called with each decoded chunk, which
/// has 1 MiB unless it is the last of its payload. `section` is a position in the sections() of the
/// Reader that the Trust was given, and `chunk` is the chunk's number within the payload. To refuse
/// the chunk, throw Error(Untrusted) with the cause. Several threads may call it at once.
using ChunkCheck = std::function<void(std::size_t section, std::uint64_t chunk, Bytes decoded)>;

/// What a Trust says of a file that it accepts.
struct Approval {
  template <std::convertible_to<ChunkCheck> F>
  Approval(F forPayloads, std::string signer = {})
      : check(std::move(forPayloads)), keyId(std::move(signer)) {}

  ChunkCheck check;
  std::string keyId;  ///< For Reader::signedBy().
};

/// Decides whether a file may be used, given a Reader of that file alone, in which the signature
/// sections are visible. It refuses by throwing Error(Untrusted) with the cause. You normally
/// assign a sign::TrustedKeys to it.
using Trust = std::function<Approval(const Reader& file)>;

/// The keys in the files that POPPACK_TRUSTED_KEYS lists, with colons between them, or an empty
/// Trust if that variable is not set. Every reader that is given no keys uses these. They trust
/// nothing if the list is empty, a file cannot be read, or poppack::sign is not linked.
[[nodiscard]] POPPACK_API Trust trustOfProcess();

/// A key that signs, or none. Assign a sign::PrivateKey to it. Cheap to copy; safe to share among
/// threads.
class POPPACK_API Signer {
 public:
  Signer() = default;
  explicit operator bool() const noexcept { return key_ != nullptr; }

  /// The public key in hex digits, which is how signatures name it. Empty if there is no key.
  [[nodiscard]] std::string id() const;
  [[nodiscard]] std::string publicPem() const;

 protected:
  explicit Signer(std::shared_ptr<const detail::SigningKey> key) : key_(std::move(key)) {}

 private:
  friend struct detail::Access;
  std::shared_ptr<const detail::SigningKey> key_;
};

}  // namespace poppack
