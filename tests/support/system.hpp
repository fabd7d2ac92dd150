#pragma once

#include <filesystem>
#include <functional>
#include <string>

// What each system does in its own way.
namespace poppack::test {

/// A new one. On Windows, where that is a danger, its name is not ASCII.
std::filesystem::path makeTemporaryFolder();
/// With all that it holds.
void removeFolder(const std::filesystem::path& folder);

/// Runs a command of sh, and gives its exit status. Under Wine, that is the host's sh.
int runShell(const std::string& command);
/// What that shell calls a file.
std::string shellPath(const std::filesystem::path& path);

/// Gives the path of a new pipe, which no one has open. On Windows that is not `wanted`.
std::filesystem::path makePipe(const std::filesystem::path& wanted);

/// A symbolic link. Under Wine it is the host's, and looks like a second name of the file.
void makeLink(const std::filesystem::path& target, const std::filesystem::path& link);

void makeReadOnly(void* pages, std::size_t size);
std::size_t mappingsOf(const std::filesystem::path& file);
std::ptrdiff_t threadCount();

#ifdef _WIN32
inline constexpr bool kOnWindows = true;
#else
inline constexpr bool kOnWindows = false;

/// Runs `work` in a forked child, and gives its wait status. A test failure or an exception in the
/// child makes that nonzero.
int inChildProcess(const std::function<void()>& work);
#endif

}  // namespace poppack::test
