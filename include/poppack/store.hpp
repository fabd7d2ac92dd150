#pragma once

#include <optional>
#include <string>

#include "poppack/buffer.hpp"
#include "poppack/hash.hpp"

namespace poppack::cache {

/// Somewhere that holds entries' files by id: implement it to share a cache through your own
/// service. The Cache checks all that it gets. Several threads may call at once.
class POPPACK_API Store {
 public:
  virtual ~Store() = default;

  /// What warnings call it.
  virtual std::string name() const = 0;
  /// The bytes last put under `id`, or nothing. Throws if it cannot tell.
  virtual std::optional<View> get(const Hash& id) = 0;
  /// Keeps `file`, in place of any earlier one. A read-only store does nothing. After an Error
  /// with the errno EPERM, EACCES or ENOENT the Cache puts no more, but goes on getting.
  virtual void put(const Hash& id, Bytes file) = 0;
};

}  // namespace poppack::cache
