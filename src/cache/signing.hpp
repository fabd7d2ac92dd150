#pragma once

#include "cache/common/entry_file.hpp"
#include "cache/local_key.hpp"

namespace poppack::cache::detail {

/// Which signatures a cache asks for, and which it gives. Safe to share among threads. `options`
/// must have been resolved, and `warnings` must outlive it.
class Signing {
 public:
  Signing(const CacheOptions& options, Warnings& warnings);

  /// Empty if entries need no signature.
  const Trust& trust() const noexcept { return trust_; }
  /// The same for the cache's own directory.
  const Trust& trustForOwnDirectory() const noexcept { return trustForOwnDirectory_; }

  /// A new entry with the signature that this cache needs for a hit. Nothing, and a warning, if it
  /// cannot be signed: the compile's result is whole by then, and still reaches its caller.
  std::optional<View> sign(const View& file) const;
  /// Whether others accept what sign() gives. If not, it could only replace what they accept.
  bool canShare() const noexcept { return !trust_ || key_; }

 private:
  Warnings& warnings_;
  Trust trust_;
  Trust trustForOwnDirectory_;
  Signer key_;
  LocalKey localKey_;
};

}  // namespace poppack::cache::detail
