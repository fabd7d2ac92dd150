#pragma once

#include <array>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "poppack/writer.hpp"
#include "support/export.hpp"

// What the core and poppack::sign ask of each other. The core has no cryptography of its own.
namespace poppack::detail {

/// What a Signer holds. Safe to share among threads.
class POPPACK_SUPPORT SigningKey {
 public:
  using ChunkHash = std::array<std::byte, 32>;
  struct Signature {
    Descriptor descriptor;
    std::vector<std::byte> payload;
  };

  virtual ~SigningKey() = default;

  virtual std::string id() const = 0;
  virtual std::string publicPem() const = 0;
  virtual ChunkHash hash(Bytes decodedChunk) const = 0;

  // `chunks` has the hash of each chunk of each content section of `file`, in order.

  /// Reads no payload of `file`.
  virtual Signature sign(const Reader& file, std::span<const ChunkHash> chunks) const = 0;
  /// Whether a new signature would say nothing new.
  virtual bool hasSigned(const Reader& file, std::span<const ChunkHash> chunks) const = 0;
};

/// The bytes that a signature has besides its chunks' hashes.
inline constexpr std::size_t kSignatureOverhead = 160;

POPPACK_SUPPORT bool isInSignatureSegment(const Section& section) noexcept;
/// Gives `take` the input of the structure hash, piece by piece. `sections` are all of `file`'s.
POPPACK_SUPPORT void encodeSignedStructure(const Reader& file, std::span<const Section> sections,
                                           const std::function<void(Bytes)>& take);

/// For sign::PrivateKey::sign(), with the key in `writing`.
POPPACK_SUPPORT void signFile(const std::filesystem::path& path, const ReaderOptions& reading,
                              const WriterOptions& writing);
/// For sign::PrivateKey::writeSignature().
POPPACK_SUPPORT void writeSignatureOf(const Input& file, const Output& out,
                                      const ReaderOptions& reading, const Signer& signer);

/// How trustOfProcess() and the C API read keys, as they may be linked without poppack::sign.
struct KeyLoader {
  /// `pem` may be null.
  Trust (*trust)(const std::vector<std::string>& files, const char* pem);
  /// One of `file` and `pem` is null. The other is the private key, or with `sign` the public one.
  Signer (*signer)(const char* file, const char* pem,
                   std::function<std::vector<std::byte>(Bytes message)> sign);
};

/// For static initialisation alone.
POPPACK_SUPPORT void setKeyLoader(const KeyLoader& loader);
/// Throws Error(Unsupported) in a program without poppack::sign.
POPPACK_SUPPORT const KeyLoader& keyLoader();

}  // namespace poppack::detail
