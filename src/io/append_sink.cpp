#include "io/append_sink.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/fail.hpp"
#include "io/signal_guard.hpp"
#include "poppack/log.hpp"

namespace poppack::detail {
namespace {

bool isStillAt(const File& file, const std::filesystem::path& path) {
  const struct stat held = file.status();
  struct stat named {};
  return ::stat(path.c_str(), &named) == 0 && named.st_dev == held.st_dev &&
         named.st_ino == held.st_ino;
}

}  // namespace

AppendSink::AppendSink(const std::filesystem::path& path, std::size_t sealSize,
                       std::chrono::milliseconds lockTimeout, bool sync)
    : sealSize_(sealSize), sync_(sync), creator_(::getpid()) {
  // The file may be replaced while we wait for its lock.
  while (!existing_) {
    const auto file = FileSource::open(path, O_RDWR | O_APPEND)->file();
    if (!file->lock(LOCK_EX, lockTimeout)) {
      failSystem("lock the file, which another append holds", ETIMEDOUT);
    }
    if (isStillAt(*file, path)) existing_ = std::make_shared<FileSource>(file, path.string());
  }
  path_ = std::filesystem::absolute(path);
}

AppendSink::~AppendSink() {
  // A forked child shares the file and the lock, and must leave both to its parent.
  if (::getpid() != creator_) return;
  if (needsRollBack_ && !file().tryTruncate(existing_->size())) {
    try {
      logWarning(name() + ": cannot undo a failed append; try `poppack recover`");
    } catch (const std::bad_alloc&) {
      // Readers will say the same.
    }
  }
  file().unlock();
}

void AppendSink::write(Bytes bytes) {
  const SignalGuard guard;
  needsRollBack_ = true;
  const std::size_t held = heldBack_.size();
  const std::size_t release = std::max(held + bytes.size(), sealSize_) - sealSize_;
  const std::size_t fromHeld = std::min(release, held);
  file().write({heldBack_.data(), fromHeld});
  file().write(bytes.first(release - fromHeld));
  heldBack_.erase(heldBack_.begin(), heldBack_.begin() + static_cast<std::ptrdiff_t>(fromHeld));
  const Bytes rest = bytes.subspan(release - fromHeld);
  heldBack_.insert(heldBack_.end(), rest.begin(), rest.end());
}

void AppendSink::commit() {
  const SignalGuard guard;
  file().sync();
  if (!isStillAt(file(), path_)) {
    fail(ErrorCode::Io, "the file was replaced or removed during the append");
  }
  file().write(heldBack_);
  if (sync_) file().sync();
  needsRollBack_ = false;
}

}  // namespace poppack::detail
