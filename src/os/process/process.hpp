#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "support/export.hpp"

// This process, its threads and its machine.
namespace poppack::os {

/// Differs after a fork, which is how a child knows what belongs to its parent.
POPPACK_SUPPORT int processId() noexcept;

/// The CPUs that this process may use, by affinity and quota where the system has those.
unsigned usableCpus() noexcept;
/// `requested`, or for 0 the usable CPUs, up to 16.
POPPACK_SUPPORT unsigned resolveThreads(unsigned requested) noexcept;

/// The command line that main() was given, in UTF-8 on Windows too.
POPPACK_SUPPORT std::vector<std::string> argumentsOf(int argc, char** argv);

/// Allows this process as many open files as it may ask for. For the tools alone.
POPPACK_SUPPORT void raiseOpenFileLimit() noexcept;

// Only on Linux.

/// That of the main thread is the process's id.
POPPACK_SUPPORT int threadId() noexcept;
/// False only if no thread of any process has this id.
POPPACK_SUPPORT bool threadExists(int id) noexcept;
/// Equal for processes of one machine that see the same ids. 0 if it is not known.
POPPACK_SUPPORT std::uint64_t processIdNamespace() noexcept;
/// Writes as much of this machine's name as fits.
POPPACK_SUPPORT void copyHostName(std::span<char> out) noexcept;
POPPACK_SUPPORT std::filesystem::path ownExecutable();

}  // namespace poppack::os
