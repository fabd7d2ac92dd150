#include "io/append_sink.hpp"

#include "base/fail.hpp"
#include "os/paths.hpp"
#include "os/process.hpp"
#include "poppack/log.hpp"

namespace poppack::detail {
namespace {

bool isStillAt(const FileSource& file, const std::filesystem::path& path) {
  const std::optional<os::FileStatus> named = os::statusOf(path);
  if (!named && errno != ENOENT) failSystem("examine the file");
  return named && named->id == file.statusWhenOpened().id;
}

}  // namespace

AppendSink::AppendSink(const std::filesystem::path& path, std::size_t footerSize,
                       std::chrono::milliseconds lockTimeout, bool sync)
    : path_(os::absolutePath(path)),
      footerSize_(footerSize),
      sync_(sync),
      creator_(os::processId()) {
  // The file may be replaced while we wait for its lock.
  while (!existing_) {
    const auto opened = FileSource::open(path, os::kRead | os::kWrite | os::kAppend);
    os::FileLock lock;
    switch (lock.acquire(*opened->file(), os::LockKind::Exclusive, lockTimeout)) {
      case os::LockResult::Held: break;
      case os::LockResult::Unsupported: failSystem("lock the file");
      default: failSystem("lock the file, which another append or a rewrite holds", ETIMEDOUT);
    }
    if (!isStillAt(*opened, path)) continue;
    existing_ = std::make_shared<FileSource>(opened->file(), path.string());
    lock_ = std::move(lock);
  }
}

AppendSink::~AppendSink() {
  // A forked child shares the file, and must leave it to its parent.
  if (os::processId() != creator_) return;
  if (needsRollBack_ && !file().tryTruncate(existing_->size())) {
    try {
      logWarning(name() + ": cannot undo a failed append; try `poppack recover`");
    } catch (const std::bad_alloc&) {
      // Readers will say the same.
    }
  }
}

void AppendSink::write(Bytes bytes) {
  if (!std::exchange(needsRollBack_, true)) undo_.truncate(file(), existing_->size());
  const std::size_t held = heldBack_.size();
  const std::size_t release = std::max(held + bytes.size(), footerSize_) - footerSize_;
  const std::size_t fromHeld = std::min(release, held);
  file().write({heldBack_.data(), fromHeld});
  file().write(bytes.first(release - fromHeld));
  heldBack_.erase(heldBack_.begin(), heldBack_.begin() + static_cast<std::ptrdiff_t>(fromHeld));
  const Bytes rest = bytes.subspan(release - fromHeld);
  heldBack_.insert(heldBack_.end(), rest.begin(), rest.end());
}

void AppendSink::commit() {
  file().sync();
  if (!isStillAt(*existing_, path_)) {
    fail(ErrorCode::Io, "the file was replaced or removed during the append");
  }
  file().write(heldBack_);
  if (sync_) file().sync();
  needsRollBack_ = false;
  undo_.cancel();
}

}  // namespace poppack::detail
