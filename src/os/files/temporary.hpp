#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "os/files/file.hpp"
#include "os/files/undo_on_signal.hpp"
#include "support/export.hpp"

namespace poppack::os {

/// A new file that gets its real name only once it is complete, and is otherwise removed. Where
/// the file system allows, it has no name until then, so even a killed process leaves nothing.
class PendingFile {
 public:
  /// Creates it in `directory`, which is held open: a change of working directory has no effect.
  PendingFile(const std::filesystem::path& directory, unsigned mode);
  PendingFile(const PendingFile&) = delete;
  PendingFile& operator=(const PendingFile&) = delete;
  ~PendingFile();

  /// Open for writing, until publish().
  const File& file() const noexcept { return file_; }
  /// Closes the file and gives it `name` in its directory, in place of any file of that name.
  /// Some of Windows' file systems cannot replace an open file. That is an error, unless this
  /// `isRewrite` of the old file, which the caller must keep open and locked: then it is moved
  /// aside first.
  void publish(const std::string& name, bool isRewrite = false);
  const File& directory() const noexcept { return directory_; }

 private:
  static std::string newTemporaryName();
  void remember(std::string temporaryName) noexcept;

  File directory_;
  File file_;
  std::string temporaryName_;  // Empty while there is nothing to remove.
  UndoOnSignal undo_;
  int creator_;
};

/// Whether `path` is named as a PendingFile that a killed process may have left.
POPPACK_SUPPORT bool isPendingFileName(const std::filesystem::path& path);

/// $TMPDIR, or what this system has in its place.
std::filesystem::path temporaryFolder();

/// A file in $TMPDIR that has no name, and so vanishes with this object. Its errors say where it
/// is. Threads may share it once nobody writes to it.
class POPPACK_SUPPORT TemporaryFile {
 public:
  TemporaryFile();

  std::uint64_t size() const noexcept { return size_; }
  void writeAt(std::uint64_t offset, Bytes bytes);
  void append(Bytes bytes) { writeAt(size_, bytes); }
  void readAt(std::uint64_t offset, MutableBytes out) const;

 private:
  static File createVanishing(const std::filesystem::path& path);

  File file_;
  std::uint64_t size_ = 0;
};

/// A new private directory in $TMPDIR, removed with this object along with all that it holds.
class POPPACK_SUPPORT TemporaryDirectory {
 public:
  TemporaryDirectory();
  TemporaryDirectory(const TemporaryDirectory&) = delete;
  TemporaryDirectory& operator=(const TemporaryDirectory&) = delete;
  ~TemporaryDirectory();

  /// Absolute.
  const std::filesystem::path& path() const noexcept { return path_; }

 private:
  std::filesystem::path path_;
};

}  // namespace poppack::os
