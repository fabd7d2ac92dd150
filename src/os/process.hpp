#pragma once

#include <cstdint>
#include <filesystem>
#include <span>

#include "poppack/export.hpp"

// This process, its threads and its machine.
namespace poppack::os {

/// Differs after a fork, which is how a child knows what belongs to its parent.
POPPACK_API int processId() noexcept;
/// That of the main thread is the process's id.
POPPACK_API int threadId() noexcept;
/// False only if no thread of any process has this id.
POPPACK_API bool threadExists(int id) noexcept;
/// Equal for processes of one machine that see the same ids. 0 if it is not known.
POPPACK_API std::uint64_t processIdNamespace() noexcept;
/// Writes as much of this machine's name as fits.
POPPACK_API void copyHostName(std::span<char> out) noexcept;

/// The CPUs that this process may use, by its affinity and its control groups' quotas.
unsigned usableCpus() noexcept;

POPPACK_API std::filesystem::path ownExecutable();

/// Allows this process as many open files as it may ask for. For the tools alone.
POPPACK_API void raiseOpenFileLimit() noexcept;

}  // namespace poppack::os
