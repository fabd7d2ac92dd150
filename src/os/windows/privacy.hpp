#pragma once

#include "os/windows/win32.hpp"

namespace poppack::os {

/// What a new file or directory of some mode is created with. If the mode allows nothing to others,
/// only this user has access. Otherwise it inherits from its folder.
class NewSecurity {
 public:
  NewSecurity(unsigned mode, bool isDirectory) noexcept;
  NewSecurity(const NewSecurity&) = delete;
  NewSecurity& operator=(const NewSecurity&) = delete;
  ~NewSecurity() { ::LocalFree(attributes_.lpSecurityDescriptor); }

  /// Null, with errno set, if it cannot be made.
  SECURITY_ATTRIBUTES* get() noexcept { return isValid_ ? &attributes_ : nullptr; }

 private:
  SECURITY_ATTRIBUTES attributes_{sizeof attributes_, nullptr, FALSE};
  bool isValid_ = true;
};

inline bool isPrivateMode(unsigned mode) noexcept { return (mode & 077) == 0; }

/// False on FAT, where everyone may use every file.
bool hasAccessLists(const File& file) noexcept;

}  // namespace poppack::os
