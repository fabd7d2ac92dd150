#pragma once

#include <cerrno>
#include <optional>

#include "os/files/file.hpp"
#include "support/fail.hpp"

// The files of a cache directory, which anyone may remove or replace at any time. Errors name them.
namespace poppack::cache::detail {

namespace fs = std::filesystem;

inline constexpr unsigned kPrivateFile = 0600;
inline constexpr unsigned kPrivateFolder = 0700;

/// Runs `work`, and puts `path` before the message of any Error.
decltype(auto) atPath(const fs::path& path, const auto& work) {
  return poppack::detail::withContext([&] { return poppack::detail::quote(path.native()); }, work);
}

/// Throws Error(Io): "<path>: cannot <action>: <what errno means>".
[[noreturn]] void failOn(const fs::path& path, std::string_view action, int errorNumber = errno);

struct RegularFile {
  os::File file;
  os::FileStatus whenOpened;
};

/// Nothing if there is no such file. Throws if it is of another type, and never waits on a FIFO.
std::optional<RegularFile> openRegularFile(const fs::path& path, unsigned flags,
                                           unsigned mode = kPrivateFile);

/// Creates it with `mode` if it is missing, and follows no link.
RegularFile openToChange(const fs::path& path, unsigned flags, unsigned mode);

/// Replaces whatever is at `path` with a file of these bytes, in one step.
void publish(const fs::path& path, Bytes bytes, unsigned mode);

/// The whole of a file, or nothing if there is none.
std::optional<View> readWhole(const fs::path& path);

}  // namespace poppack::cache::detail
