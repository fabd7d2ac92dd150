#include <fcntl.h>
#include <unistd.h>

#include <cstdio>

#include "os/files/paths.hpp"
#include "os/files/temporary.hpp"
#include "os/process/environment.hpp"
#include "os/process/process.hpp"
#include "os/unix/extensions.hpp"
#include "os/unix/retry.hpp"
#include "support/fail.hpp"

namespace poppack::os {
namespace {

File openIn(int directory, const char* name, int flags, unsigned mode = 0) noexcept {
  return File(uninterrupted([&] { return ::openat(directory, name, flags | O_CLOEXEC, mode); }));
}

}  // namespace

PendingFile::PendingFile(const std::filesystem::path& directory, unsigned mode)
    : directory_(File::open(directory, kDirectoryHandle)), creator_(processId()) {
  file_ = tryCreateUnnamed(directory_, mode);
  if (file_.isOpen()) return;

  std::string temporary = newTemporaryName();
  file_ = openIn(directory_.descriptor(), temporary.c_str(), O_CREAT | O_EXCL | O_WRONLY, mode);
  if (!file_.isOpen()) detail::failSystem("create a file in its directory");
  dropInheritedAccess(file_, mode);
  remember(std::move(temporary));
}

PendingFile::~PendingFile() {
  // A forked child must not remove what its parent is still writing.
  if (!temporaryName_.empty() && processId() == creator_) {
    ::unlinkat(directory_.descriptor(), temporaryName_.c_str(), 0);
  }
}

void PendingFile::publish(const std::string& name, bool /*isRewrite*/) {
  const int directory = directory_.descriptor();
  if (temporaryName_.empty()) {
    std::string temporary = newTemporaryName();
    if (!tryGiveName(file_, directory_, temporary.c_str())) {
      detail::failSystem("name the new file");
    }
    remember(std::move(temporary));
  }
  // Closed before it can be found: a file that is open for writing cannot be executed.
  file_ = File();
  if (::renameat(directory, temporaryName_.c_str(), directory, name.c_str()) != 0) {
    detail::failSystem("move the new file into place");
  }
  undo_.cancel();
  temporaryName_.clear();
}

void PendingFile::remember(std::string temporaryName) noexcept {
  temporaryName_ = std::move(temporaryName);
  undo_.remove(file_, directory_, temporaryName_.c_str());
}

std::filesystem::path temporaryFolder() {
  for (const char* name : {"TMPDIR", "TMP", "TEMP", "TEMPDIR"}) {
    if (const auto folder = variable(name); folder && !folder->empty()) return *folder;
  }
  return "/tmp";
}

File TemporaryFile::createVanishing(const std::filesystem::path& path) {
  File file = File::open(path, kRead | kWrite | kCreate | kExclusive, 0600);
  tryRemoveFile(path);
  return file;
}

}  // namespace poppack::os
