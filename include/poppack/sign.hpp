#pragma once

#include <filesystem>
#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "poppack/reader.hpp"
#include "poppack/sink.hpp"

// Signs files and checks their signatures, with Ed25519, as in spec/signatures.md. Link
// poppack::sign. Keys are in PEM format, as `openssl` writes them. Loading a key throws
// Error(InvalidArgument) if the key cannot be used, or Error(Io) if its file cannot be read.
namespace poppack::sign {

namespace detail {
class Key;
}  // namespace detail

/// A set of public keys, to give as `trustedKeys` in ReaderOptions or CacheOptions. A file is
/// accepted if any one of the keys has signed it, so an empty set accepts no file. Cheap to copy;
/// safe to share among threads once you have added the keys.
class POPPACK_API TrustedKeys {
 public:
  TrustedKeys() = default;
  TrustedKeys(std::initializer_list<std::filesystem::path> files) {
    for (const std::filesystem::path& file : files) addFile(file);
  }

  // These add every public key in a PEM file, or in PEM text. Either may hold several keys.
  TrustedKeys& addFile(const std::filesystem::path& file);
  TrustedKeys& addPem(std::string_view pem);

  /// Checks the signatures of `file`. A Reader calls this for you: see Trust.
  ChunkCheck operator()(const Reader& file) const;

 private:
  std::vector<std::shared_ptr<const detail::Key>> keys_;
};

/// A key that signs files. Cheap to copy; safe to share among threads.
class POPPACK_API PrivateKey {
 public:
  /// Makes a new key. Writes the private key to `file`, with mode 0600, and the public key to the
  /// same path plus ".pub". Throws Error(Io) rather than replace either file.
  static PrivateKey generate(const std::filesystem::path& file);
  static PrivateKey fromFile(const std::filesystem::path& file);
  static PrivateKey fromPem(std::string_view pem);

  /// The public key as 64 hex digits. The signature sections that this key writes have this name.
  [[nodiscard]] std::string id() const;
  [[nodiscard]] std::string publicPem() const;

  /// Verifies `file` and appends a signature to it, unless the file already has exactly that
  /// signature. Of `options`, only `threads`, `limits`, `onProgress`, `bases` and `trustedKeys`
  /// apply. With `trustedKeys`, throws Error(Untrusted) unless one of those keys has already signed
  /// the file.
  void sign(const std::filesystem::path& file, const ReaderOptions& options = {}) const;
  /// Like sign(), but takes any input that can seek, and writes only the signature, to `out`. To
  /// get the signed file, add those bytes to the end of `file`, as `cat` would.
  void writeSignature(const Input& file, const Output& out,
                      const ReaderOptions& options = {}) const;

 private:
  explicit PrivateKey(std::shared_ptr<const detail::Key> key) : key_(std::move(key)) {}

  std::shared_ptr<const detail::Key> key_;
};

}  // namespace poppack::sign
