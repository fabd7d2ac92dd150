#pragma once

#include <array>
#include <csignal>
#include <filesystem>
#include <memory>
#include <optional>

#include "os/files/file.hpp"

// What os/linux does with calls of its own, and os/posix without them.
namespace poppack::os {

/// The open() flags of a descriptor that only refers to a directory.
int directoryHandleFlags() noexcept;
/// As fsync(), and through the drive's own cache.
int syncToDisk(int descriptor) noexcept;
/// As pipe(), with ends that no started program inherits.
int makePrivatePipe(std::array<int, 2>& ends) noexcept;
/// Makes up for WriteSignalGuard where a write's SIGPIPE would go to another thread.
void silenceBrokenPipe(const File& file) noexcept;

/// The descriptor of this process that `path` names, if it names one.
std::optional<int> ownDescriptor(const std::filesystem::path& path);

/// A file in `directory` that has no name, or one that is not open if there can be no such file.
File tryCreateUnnamed(const File& directory, unsigned mode);
bool tryGiveName(const File& unnamed, const File& directory, const char* name);

/// Gives `descriptor` the access list of the file at `path`, or none if that has none.
bool tryCopyAccessList(const char* path, int descriptor, bool keepsGroup);

/// Makes a new file as private as its `mode` says, whatever its folder passes on.
void dropInheritedAccess(const File& created, unsigned mode);

/// The mmap() flags of a private mapping of a file, most of which will never be copied.
int fileMappingFlags() noexcept;
/// isBeingReadHere() counts `file` as mapped for as long as the result lives.
std::shared_ptr<const void> noteMapping(const File& file);
// These two take memory that starts on a page.
void adviseHugePages(MutableBytes pages) noexcept;
void dropPages(MutableBytes pages) noexcept;

/// The process's variables, as `environ` has them.
char** environment() noexcept;

/// Takes any of these blocked signals that have arrived, and does not wait.
void discardPending(const sigset_t& signals) noexcept;

}  // namespace poppack::os
