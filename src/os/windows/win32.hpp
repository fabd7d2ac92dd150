#pragma once

// Windows 10, version 1607. The headers of mingw-w64 10 look for that in this macro.
#undef _WIN32_WINNT
#define _WIN32_WINNT 0x0A000002  // NOLINT(bugprone-reserved-identifier)
#undef NTDDI_VERSION
#define NTDDI_VERSION 0x0A000002
#define WIN32_LEAN_AND_MEAN
#ifndef NOMINMAX
#define NOMINMAX
#endif
#include <windows.h>

#include <filesystem>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include "os/files/file.hpp"

// What the code for Windows shares.
namespace poppack::os {

/// Others may read, write, rename and remove what Poppack has open, as on every other system.
inline constexpr DWORD kShareAll = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE;

/// A handle fits in 32 bits, and is never 0, 1 or 2, which stand for the standard streams.
HANDLE handleOf(int descriptor) noexcept;
inline HANDLE handleOf(const File& file) noexcept { return handleOf(file.descriptor()); }

/// The errno for one of Windows' errors.
int errnoOf(DWORD error = ::GetLastError()) noexcept;
/// Whether a call worked. If not, sets errno.
bool succeeded(BOOL result) noexcept;
/// Takes over what a call gave. If that is no handle, sets errno and gives a File that is not open.
File adopt(HANDLE handle) noexcept;
File duplicate(int descriptor, bool isInherited = false) noexcept;

std::wstring widen(std::string_view utf8);
std::string narrow(std::wstring_view text);

/// Calls one of the functions that fill a buffer, or else give the size that they need.
std::optional<std::wstring> fetchText(const auto& call) {
  for (std::wstring text(MAX_PATH, L'\0');;) {
    ::SetLastError(ERROR_SUCCESS);
    const DWORD size = call(text.data(), static_cast<DWORD>(text.size()));
    if (size == 0 && ::GetLastError() != ERROR_SUCCESS) return errno = errnoOf(), std::nullopt;
    const bool fits = size < text.size();
    text.resize(fits ? size : size + 1);
    if (fits) return text;
  }
}

/// The absolute form of `path` that may be of any length. Empty, which names nothing, if it has
/// none.
std::wstring systemPath(const std::filesystem::path& path) noexcept;
/// The standard stream that /dev/stdin, /dev/stdout or /dev/stderr stands for.
std::optional<int> standardStreamAt(const std::filesystem::path& path) noexcept;

/// CreateFileW(), of a directory too. A new file is private if `mode` says so. Sets errno.
File openHandle(const std::wstring& path, DWORD access, DWORD creation = OPEN_EXISTING,
                DWORD attributes = 0, unsigned mode = 0666);

/// Sets whether the file goes when its last handle is closed, however the process ends.
bool trySetRemovedAtClose(HANDLE file, bool isRemoved) noexcept;
bool tryResize(HANDLE file, std::uint64_t size) noexcept;

/// Ctrl-C waits for this.
std::mutex& terminationMutex() noexcept;

}  // namespace poppack::os
