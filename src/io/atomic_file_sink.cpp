#include "io/atomic_file_sink.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cstdio>
#include <random>

#include "base/fail.hpp"
#include "io/signal_guard.hpp"
#include "poppack/log.hpp"

namespace poppack::detail {
namespace {

// Not made from the target's name, which may already be as long as names can be.
std::string newTemporaryName() {
  std::random_device random;
  return concat(".poppack-", std::hex, random(), random(), ".tmp");
}

}  // namespace

AtomicFileSink::AtomicFileSink(std::string name, const std::filesystem::path& target,
                               const std::optional<struct stat>& replaced, bool sync)
    : name_(std::move(name)),
      targetName_(target.filename()),
      replaced_(replaced),
      sync_(sync),
      directory_(
          File::open(target.has_parent_path() ? target.parent_path() : ".", O_PATH | O_DIRECTORY)),
      creator_(::getpid()) {
  // A rename would succeed on a write-protected file.
  if (replaced_ && ::faccessat(AT_FDCWD, target.c_str(), W_OK, AT_EACCESS) != 0) {
    failSystem("replace the file");
  }
  // The umask applies to a new file. A replacement stays private until it has the old mode.
  const mode_t mode = replaced_ ? 0600 : 0666;
  file_ = File::tryOpenAt(directory_.descriptor(), ".", O_TMPFILE | O_WRONLY, mode);
  if (file_.isOpen() && ::access(file_.pathOfDescriptor().c_str(), F_OK) == 0) return;

  std::string temporary = newTemporaryName();
  file_ = File::tryOpenAt(directory_.descriptor(), temporary.c_str(), O_CREAT | O_EXCL | O_WRONLY,
                          mode);
  if (!file_.isOpen()) failSystem("create a file in its directory");
  temporaryName_ = std::move(temporary);
}

AtomicFileSink::~AtomicFileSink() {
  // A forked child must not remove what its parent is still writing.
  if (!temporaryName_.empty() && ::getpid() == creator_) {
    ::unlinkat(directory_.descriptor(), temporaryName_.c_str(), 0);
  }
}

void AtomicFileSink::write(Bytes bytes) {
  const SignalGuard guard;
  file_.write(bytes);
}

void AtomicFileSink::commit() {
  const int directory = directory_.descriptor();
  if (replaced_) inheritAccess();
  if (sync_) file_.sync();
  // Network file systems report a full disk only at a close.
  if (const int copy = ::fcntl(file_.descriptor(), F_DUPFD_CLOEXEC, 0);
      copy < 0 || (::close(copy) != 0 && errno != EINTR)) {
    failSystem("write");
  }
  if (temporaryName_.empty()) {
    std::string temporary = newTemporaryName();
    if (::linkat(AT_FDCWD, file_.pathOfDescriptor().c_str(), directory, temporary.c_str(),
                 AT_SYMLINK_FOLLOW) != 0) {
      failSystem("name the new file");
    }
    temporaryName_ = std::move(temporary);
  }
  // Closed before it can be found: a file that is open for writing cannot be executed.
  file_ = File();
  if (::renameat(directory, temporaryName_.c_str(), directory, targetName_.c_str()) != 0) {
    failSystem("move the new file into place");
  }
  temporaryName_.clear();
  if (sync_) {
    const File listable = File::tryOpenAt(directory, ".", O_RDONLY | O_DIRECTORY, 0);
    // A directory that may be written but not listed cannot be synced.
    if (!listable.isOpen() && errno != EACCES) failSystem("sync its directory");
    if (listable.isOpen()) listable.sync();
  }
}

// As far as this user may, and this file system can.
void AtomicFileSink::inheritAccess() const {
  const int file = file_.descriptor();
  mode_t mode = replaced_->st_mode & 07777;
  if (::fchown(file, replaced_->st_uid, replaced_->st_gid) != 0) {
    mode &= ~static_cast<mode_t>(S_ISUID);
    if (::fchown(file, static_cast<uid_t>(-1), replaced_->st_gid) != 0) {
      mode &= ~static_cast<mode_t>(S_ISGID);
    }
  }
  if (::fchmod(file, mode) != 0) logWarning(printable(name_) + ": cannot keep the file's mode");
}

}  // namespace poppack::detail
