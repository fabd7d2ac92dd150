#include <algorithm>
#include <climits>

#include "os/files/file.hpp"
#include "os/files/paths.hpp"
#include "os/files/readiness.hpp"
#include "os/not_linux/reading_notes.hpp"
#include "os/windows/privacy.hpp"
#include "os/windows/win32.hpp"
#include "support/call_context.hpp"
#include "support/fail.hpp"

namespace poppack::os {
namespace {

// The offset that has a write go to the end.
constexpr std::uint64_t kEndOfFile = UINT64_MAX;

// A network drive refuses much more than this.
DWORD transferSize(std::size_t size) {
  return static_cast<DWORD>(std::min<std::size_t>(size, 16 << 20));
}

OVERLAPPED positionOf(std::uint64_t offset) {
  OVERLAPPED position{};
  position.Offset = static_cast<DWORD>(offset);
  position.OffsetHigh = static_cast<DWORD>(offset >> 32);
  return position;
}

std::size_t readOnce(HANDLE file, MutableBytes out, std::optional<std::uint64_t> offset) {
  DWORD got = 0;
  do {
    OVERLAPPED position = positionOf(offset.value_or(0));
    if (::ReadFile(file, out.data(), transferSize(out.size()), &got,
                   offset ? &position : nullptr) == FALSE) {
      const DWORD error = ::GetLastError();
      if (error == ERROR_HANDLE_EOF || error == ERROR_BROKEN_PIPE || error == ERROR_MORE_DATA)
        return got;
      detail::failSystem(offset ? fmt::format("read at offset {}", *offset) : "read",
                         errnoOf(error));
    }
    // A write of no bytes to a pipe is not its end.
  } while (got == 0 && !out.empty() &&
           ::PeekNamedPipe(file, nullptr, 0, nullptr, nullptr, nullptr) != FALSE);
  return got;
}

void writeAll(HANDLE file, Bytes bytes, std::optional<std::uint64_t> offset) {
  for (DWORD put = 0; !bytes.empty(); bytes = bytes.subspan(put)) {
    if (offset && offset != kEndOfFile) *offset += put;
    OVERLAPPED position = positionOf(offset.value_or(0));
    if (!succeeded(::WriteFile(file, bytes.data(), transferSize(bytes.size()), &put,
                               offset ? &position : nullptr)))
      detail::failSystem("write");
    if (put == 0) detail::failSystem("write", ENOSPC);
  }
}

DWORD accessFor(unsigned flags) {
  if ((flags & kWrite) == 0) return GENERIC_READ;
  return GENERIC_WRITE | ((flags & kRead) != 0 ? GENERIC_READ : FILE_READ_ATTRIBUTES);
}

// Only one that may be added to can be synced.
File openDirectory(const std::wstring& path) {
  File directory = openHandle(path, FILE_READ_ATTRIBUTES | FILE_ADD_FILE);
  if (!directory.isOpen()) directory = openHandle(path, FILE_READ_ATTRIBUTES);
  if (!directory.isOpen() || directory.status().type == FileType::Directory) return directory;
  errno = ENOTDIR;
  return {};
}

// A file gets a position of its own, unless whoever opened it shares it with no one.
File reopenStream(int stream, unsigned flags) {
  File file;
  if (::GetFileType(handleOf(stream)) == FILE_TYPE_DISK)
    file = adopt(::ReOpenFile(handleOf(stream), accessFor(flags), kShareAll, 0));
  return file.isOpen() ? std::move(file) : duplicate(stream);
}

File openByName(const std::filesystem::path& path, unsigned flags, unsigned mode) {
  const bool isNew = (flags & kExclusive) != 0;
  const DWORD otherwise = (flags & kCreate) != 0 ? OPEN_ALWAYS : OPEN_EXISTING;
  File file =
      openHandle(systemPath(path), accessFor(flags), isNew ? CREATE_NEW : otherwise, 0, mode);
  if (!file.isOpen()) return file;
  if (file.status().type == FileType::Directory) {
    errno = EISDIR;
    return {};
  }
  if (isNew && isPrivateMode(mode) && !hasAccessLists(file)) {
    tryRemoveFile(path);
    throw Error(ErrorCode::Io, "this drive cannot keep a file private",
                std::make_error_code(std::errc::not_supported));
  }
  return file;
}

}  // namespace

File openHandle(const std::wstring& path, DWORD access, DWORD creation, DWORD attributes,
                unsigned mode) {
  if (path.size() > SHRT_MAX) {
    errno = ENAMETOOLONG;
    return {};
  }
  NewSecurity security(mode, false);
  if (security.get() == nullptr) return {};
  // The server of a named pipe must not get to act as this user.
  attributes |= FILE_FLAG_BACKUP_SEMANTICS | SECURITY_SQOS_PRESENT | SECURITY_IDENTIFICATION;
  return adopt(::CreateFileW(path.c_str(), access, kShareAll, security.get(), creation, attributes,
                             nullptr));
}

bool trySetRemovedAtClose(HANDLE file, bool isRemoved) noexcept {
  FILE_DISPOSITION_INFO info{static_cast<BOOLEAN>(isRemoved)};
  return succeeded(::SetFileInformationByHandle(file, FileDispositionInfo, &info, sizeof info));
}

bool tryResize(HANDLE file, std::uint64_t size) noexcept {
  FILE_END_OF_FILE_INFO info{};
  info.EndOfFile.QuadPart = static_cast<LONGLONG>(size);
  return succeeded(::SetFileInformationByHandle(file, FileEndOfFileInfo, &info, sizeof info));
}

File::~File() {
  if (isOpen()) ::CloseHandle(handleOf(descriptor_));
}

File File::tryOpen(const std::filesystem::path& path, unsigned flags, unsigned mode) {
  refuseEmbeddedZero(path);
  if (flags == kDirectoryHandle) return openDirectory(systemPath(path));
  const std::optional<int> stream = standardStreamAt(path);
  File file = stream ? reopenStream(*stream, flags) : openByName(path, flags, mode);
  if (!file.isOpen()) return file;
  if ((flags & kTruncate) != 0 && !file.tryTruncate(0)) return {};
  file.appends_ = (flags & kAppend) != 0;
  if ((flags & kWrite) == 0) file.readingNote_ = noteReading(file);
  return file;
}

bool isBeingReadHere(const FileId& file) { return isNotedAsRead(file); }

File File::openSequential(const std::filesystem::path& path, unsigned flags) {
  const std::optional<int> stream = standardStreamAt(path);
  if (!stream) return open(path, flags);
  File file = duplicate(*stream);
  if (!file.isOpen()) detail::failSystem("open");
  return file;
}

File File::reopenDirect() const {
  File direct =
      adopt(::ReOpenFile(handleOf(*this), GENERIC_READ, kShareAll, FILE_FLAG_NO_BUFFERING));
  if (!direct.isOpen()) detail::failSystem("open");
  return direct;
}

std::size_t File::readUpTo(std::uint64_t offset, MutableBytes out) const {
  std::size_t done = 0;
  for (std::size_t got = 1; got != 0 && done < out.size(); done += got) {
    got = readOnce(handleOf(*this), out.subspan(done), offset + done);
  }
  return done;
}

std::size_t File::readSome(MutableBytes out) const {
  while (detail::callContext().stop != nullptr &&
         !waitUntilReady(descriptor_, Direction::Read, detail::kStopPollInterval)) {
    detail::throwIfStopped();
  }
  return readOnce(handleOf(*this), out, std::nullopt);
}

// A console takes bytes to be in its own code page, but takes UTF-16 as it is.
void writeTo(int descriptor, Bytes bytes) {
  if (!isTerminal(descriptor)) return writeAll(handleOf(descriptor), bytes, std::nullopt);
  const std::wstring text = widen({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
  for (std::wstring_view rest = text; !rest.empty();) {
    DWORD put = 0;
    if (!succeeded(::WriteConsoleW(handleOf(descriptor), rest.data(), transferSize(rest.size()),
                                   &put, nullptr)))
      detail::failSystem("write");
    rest.remove_prefix(put);
  }
}

// A read at an offset moves the position, so an append cannot go by that.
void File::write(Bytes bytes) const {
  writeAll(handleOf(*this), bytes, appends_ ? std::optional(kEndOfFile) : std::nullopt);
}

void File::writeAt(std::uint64_t offset, Bytes bytes) const {
  writeAll(handleOf(*this), bytes, offset);
}

void File::sync() const {
  if (::GetFileType(handleOf(*this)) != FILE_TYPE_DISK) return;
  if (!succeeded(::FlushFileBuffers(handleOf(*this)))) detail::failSystem("sync");
}

// Not every file system can, and not every user may.
void File::syncNames() const {
  if (succeeded(::FlushFileBuffers(handleOf(*this)))) return;
  if (errno != EACCES && errno != ENOTSUP && errno != EINVAL)
    detail::failSystem("sync its directory");
}

// Windows has no way to ask, short of a sync.
void File::checkWrites() const {}

bool File::tryTruncate(std::uint64_t size) const noexcept {
  return tryResize(handleOf(*this), size);
}

}  // namespace poppack::os
