#include <cerrno>

#include "os/windows/win32.hpp"

namespace poppack::os {

HANDLE handleOf(int descriptor) noexcept {
  switch (descriptor) {
    case -1: return nullptr;
    case 0: return ::GetStdHandle(STD_INPUT_HANDLE);
    case 1: return ::GetStdHandle(STD_OUTPUT_HANDLE);
    case 2: return ::GetStdHandle(STD_ERROR_HANDLE);
    default: return LongToHandle(descriptor);  // NOLINT(performance-no-int-to-ptr)
  }
}

int errnoOf(DWORD error) noexcept {
  switch (error) {
    case ERROR_FILE_NOT_FOUND:
    case ERROR_PATH_NOT_FOUND:
    case ERROR_INVALID_DRIVE:
    case ERROR_INVALID_NAME:
    case ERROR_BAD_PATHNAME:
    case ERROR_BAD_NETPATH:
    case ERROR_BAD_NET_NAME:
    case ERROR_DELETE_PENDING: return ENOENT;
    case ERROR_ACCESS_DENIED:
    case ERROR_NETWORK_ACCESS_DENIED: return EACCES;
    case ERROR_PRIVILEGE_NOT_HELD:
    case ERROR_INVALID_OWNER: return EPERM;
    case ERROR_SHARING_VIOLATION:
    case ERROR_LOCK_VIOLATION:
    case ERROR_USER_MAPPED_FILE:
    case ERROR_PIPE_BUSY: return EBUSY;
    case ERROR_FILE_EXISTS:
    case ERROR_ALREADY_EXISTS: return EEXIST;
    case ERROR_DISK_FULL:
    case ERROR_HANDLE_DISK_FULL: return ENOSPC;
    case ERROR_FILE_TOO_LARGE: return EFBIG;
    case ERROR_BROKEN_PIPE:
    case ERROR_NO_DATA:
    case ERROR_PIPE_NOT_CONNECTED: return EPIPE;
    case ERROR_NOT_ENOUGH_MEMORY:
    case ERROR_OUTOFMEMORY:
    case ERROR_COMMITMENT_LIMIT:
    case ERROR_NO_SYSTEM_RESOURCES: return ENOMEM;
    case ERROR_NOT_SUPPORTED:
    case ERROR_INVALID_FUNCTION:
    case ERROR_CALL_NOT_IMPLEMENTED: return ENOTSUP;
    case ERROR_INVALID_PARAMETER: return EINVAL;
    case ERROR_INVALID_HANDLE: return EBADF;
    case ERROR_TOO_MANY_OPEN_FILES: return EMFILE;
    case ERROR_DIRECTORY: return ENOTDIR;
    case ERROR_DIR_NOT_EMPTY: return ENOTEMPTY;
    case ERROR_FILENAME_EXCED_RANGE: return ENAMETOOLONG;
    case ERROR_CANT_RESOLVE_FILENAME: return ELOOP;
    case ERROR_NOT_SAME_DEVICE: return EXDEV;
    case ERROR_WRITE_PROTECT: return EROFS;
    default: return EIO;
  }
}

bool succeeded(BOOL result) noexcept {
  if (result == FALSE) errno = errnoOf();
  return result != FALSE;
}

File adopt(HANDLE handle) noexcept {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  if (handle != nullptr && handle != INVALID_HANDLE_VALUE) return File(HandleToLong(handle));
  errno = errnoOf();
  return {};
}

File duplicate(int descriptor, bool isInherited) noexcept {
  HANDLE copy = nullptr;
  ::DuplicateHandle(::GetCurrentProcess(), handleOf(descriptor), ::GetCurrentProcess(), &copy, 0,
                    isInherited ? TRUE : FALSE, DUPLICATE_SAME_ACCESS);
  return adopt(copy);
}

std::wstring widen(std::string_view utf8) {
  std::wstring text(utf8.size(), L'\0');
  const int size = static_cast<int>(utf8.size());
  text.resize(::MultiByteToWideChar(CP_UTF8, 0, utf8.data(), size, text.data(), size));
  return text;
}

std::string narrow(std::wstring_view text) {
  std::string utf8(3 * text.size(), '\0');
  const int size = static_cast<int>(text.size());
  utf8.resize(::WideCharToMultiByte(CP_UTF8, 0, text.data(), size, utf8.data(), 3 * size, nullptr,
                                    nullptr));
  return utf8;
}

}  // namespace poppack::os
