#pragma once

#include <array>
#include <string>

#include "poppack/cache.hpp"
#include "support/hashing.hpp"

namespace poppack::cache::detail {

using Digest = std::array<std::byte, 32>;

/// SHA-256.
Digest digestOf(Bytes bytes);

/// A key together with the version of its cache. It is never stored: see spec/cache.md.
struct FullKey {
  explicit FullKey(Attribute::Blob canonical)
      : bytes(std::move(canonical)), id(poppack::detail::hash128(bytes)), digest(digestOf(bytes)) {}
  FullKey(const std::string& version, const Key& key)
      : FullKey(Attribute(Attributes{{"version", version}, {"fields", key}}).canonicalBytes()) {}

  Attribute::Blob bytes;
  Hash id;        ///< Names the entry.
  Digest digest;  ///< Decides a hit.
};

}  // namespace poppack::cache::detail
