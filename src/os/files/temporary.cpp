#include "os/files/temporary.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cstdio>

#include "os/files/paths.hpp"
#include "os/machine/random.hpp"
#include "os/process/environment.hpp"
#include "os/process/process.hpp"
#include "os/process/retry.hpp"
#include "support/fail.hpp"

namespace poppack::os {
namespace {

constexpr const char* kPendingPrefix = ".poppack-";
constexpr const char* kPendingSuffix = ".tmp";
constexpr const char* kTemporaryFile = "a temporary file in $TMPDIR";

// Not made from the real name, which may already be as long as names can be.
std::string randomName(const char* prefix, const char* suffix) {
  return fmt::format("{}{:x}{}", prefix, randomBits(), suffix);
}

File openIn(int directory, const char* name, int flags, unsigned mode = 0) noexcept {
  return File(uninterrupted([&] { return ::openat(directory, name, flags | O_CLOEXEC, mode); }));
}

std::filesystem::path temporaryFolder() {
  for (const char* name : {"TMPDIR", "TMP", "TEMP", "TEMPDIR"}) {
    if (const auto folder = variable(name); folder && !folder->empty()) return *folder;
  }
  return "/tmp";
}

}  // namespace

PendingFile::PendingFile(const std::filesystem::path& directory, unsigned mode)
    : directory_(File::open(directory, kDirectoryHandle)), creator_(processId()) {
  file_ = openIn(directory_.descriptor(), ".", O_TMPFILE | O_WRONLY, mode);
  // Only through /proc can such a file be given a name.
  if (file_.isOpen() && ::access(file_.pathOfDescriptor().c_str(), F_OK) == 0) return;

  std::string temporary = randomName(kPendingPrefix, kPendingSuffix);
  file_ = openIn(directory_.descriptor(), temporary.c_str(), O_CREAT | O_EXCL | O_WRONLY, mode);
  if (!file_.isOpen()) detail::failSystem("create a file in its directory");
  remember(std::move(temporary));
}

PendingFile::~PendingFile() {
  // A forked child must not remove what its parent is still writing.
  if (!temporaryName_.empty() && processId() == creator_) {
    ::unlinkat(directory_.descriptor(), temporaryName_.c_str(), 0);
  }
}

void PendingFile::publish(const std::string& name) {
  const int directory = directory_.descriptor();
  if (temporaryName_.empty()) {
    std::string temporary = randomName(kPendingPrefix, kPendingSuffix);
    if (::linkat(AT_FDCWD, file_.pathOfDescriptor().c_str(), directory, temporary.c_str(),
                 AT_SYMLINK_FOLLOW) != 0) {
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
  undo_.remove(directory_, temporaryName_.c_str());
}

bool isPendingFileName(const std::filesystem::path& path) {
  return path.filename().native().starts_with(kPendingPrefix) && path.extension() == kPendingSuffix;
}

TemporaryFile::TemporaryFile() {
  const std::filesystem::path path = temporaryFolder() / randomName("poppack-", "");
  file_ = detail::withContext(kTemporaryFile, [&] {
    return File::open(path, kRead | kWrite | kCreate | kExclusive, 0600);
  });
  tryRemoveFile(path);
}

void TemporaryFile::writeAt(std::uint64_t offset, Bytes bytes) {
  detail::withContext(kTemporaryFile, [&] { file_.writeAt(offset, bytes); });
  size_ = std::max(size_, offset + bytes.size());
}

void TemporaryFile::readAt(std::uint64_t offset, MutableBytes out) const {
  detail::withContext(kTemporaryFile, [&] { file_.readAt(offset, out); });
}

TemporaryDirectory::TemporaryDirectory()
    : path_(absolutePath(temporaryFolder() / randomName("poppack-", ""))) {
  if (!tryMakeDirectory(path_, 0700)) detail::failSystem("make a temporary directory in $TMPDIR");
}

TemporaryDirectory::~TemporaryDirectory() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

}  // namespace poppack::os
