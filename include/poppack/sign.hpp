#pragma once

#include <filesystem>
#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "poppack/reader.hpp"
#include "poppack/sink.hpp"

// Ed25519 signatures, as in spec/signatures.md. Link poppack::sign. Keys are in PEM, as `openssl`
// writes them, and one that cannot be used throws Error(InvalidArgument).
namespace poppack::sign {

namespace detail {
class Key;
}  // namespace detail

/// Public keys, to give as `trustedKeys`. A file passes if any one has signed it, so with none,
/// no file does. Cheap to copy.
class POPPACK_API TrustedKeys {
 public:
  TrustedKeys() = default;
  TrustedKeys(std::initializer_list<std::filesystem::path> files) {
    for (const std::filesystem::path& file : files) addFile(file);
  }

  // Each takes one key or several.
  TrustedKeys& addFile(const std::filesystem::path& file);
  TrustedKeys& addPem(std::string_view pem);

  /// What a Reader calls: see Trust.
  ChunkCheck operator()(const Reader& file) const;

 private:
  std::vector<std::shared_ptr<const detail::Key>> keys_;
};

/// Cheap to copy; safe to share among threads.
class POPPACK_API PrivateKey {
 public:
  /// Writes a new key to `file`, with mode 0600, and its public half to that name plus ".pub".
  /// Replaces neither.
  static PrivateKey generate(const std::filesystem::path& file);
  static PrivateKey fromFile(const std::filesystem::path& file);
  static PrivateKey fromPem(std::string_view pem);

  /// The public half in 64 hex digits, which is the name of its signatures.
  std::string id() const;
  std::string publicPem() const;

  /// Verifies the file and appends a signature, unless it has that very one. Of `options`, only
  /// threads, limits, onProgress and trustedKeys apply: with those, it signs only what they have.
  void sign(const std::filesystem::path& file, const ReaderOptions& options = {}) const;
  /// The same for any input that can seek: `file` followed by what `out` gets is a signed file.
  void writeSignature(const Input& file, const Output& out,
                      const ReaderOptions& options = {}) const;

 private:
  explicit PrivateKey(std::shared_ptr<const detail::Key> key) : key_(std::move(key)) {}

  std::shared_ptr<const detail::Key> key_;
};

}  // namespace poppack::sign
