#include "cache/common/full_key.hpp"

#include <openssl/sha.h>

namespace poppack::cache::detail {

Digest digestOf(Bytes bytes) {
  Digest digest{};
  if (SHA256(reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size(),
             reinterpret_cast<unsigned char*>(digest.data())) == nullptr) {
    throw Error(ErrorCode::Unsupported, "OpenSSL cannot hash a cache key");
  }
  return digest;
}

}  // namespace poppack::cache::detail
