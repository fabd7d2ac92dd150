#pragma once

#include <atomic>
#include <filesystem>

#include "cache/common/warnings.hpp"
#include "os/process/fork_safe.hpp"
#include "poppack/reader.hpp"

namespace poppack::cache::detail {

/// The key with which a cache that has no signing key marks what it compiled itself. It is kept
/// outside every cache, so whoever can write to one cannot use it. Safe to share among threads.
class LocalKey {
 public:
  /// `warnings` must outlive it.
  explicit LocalKey(Warnings& warnings);

  /// Makes the key if this user has none.
  const Signer& signer() const;
  /// Accepts what signer() has signed, but makes no key. It must not outlive this object.
  Trust trust() const;

 private:
  Signer loadOrMake() const;

  Warnings& warnings_;
  std::filesystem::path file_;
  os::Lazy<Signer> signer_;
  os::Lazy<Trust> trust_;
  mutable std::atomic<bool> hasSigner_ = false;
};

}  // namespace poppack::cache::detail
