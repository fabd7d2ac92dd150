#include "os/modes.hpp"

#include <sys/stat.h>

#include "os/temporary.hpp"

namespace poppack::os {

bool trySetMode(const std::filesystem::path& path, unsigned mode) noexcept {
  return ::chmod(path.c_str(), mode) == 0;
}

bool trySetMode(const File& file, unsigned mode) noexcept {
  return ::fchmod(file.descriptor(), mode) == 0;
}

void publishWithMode(const std::filesystem::path& path, Bytes bytes, unsigned mode) {
  constexpr unsigned kPrivate = 0600;
  PendingFile pending(path.parent_path(), kPrivate);
  if (mode != kPrivate) trySetMode(pending.file(), mode);
  pending.file().write(bytes);
  pending.file().checkWrites();
  pending.publish(path.filename());
}

}  // namespace poppack::os
