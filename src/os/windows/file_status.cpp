#include <algorithm>
#include <array>
#include <cstring>

#include "os/files/file_status.hpp"
#include "os/windows/win32.hpp"

namespace poppack::os {
namespace {

std::uint64_t joined(DWORD high, DWORD low) noexcept { return std::uint64_t{high} << 32 | low; }

FileStatus withoutDetails(FileType type) noexcept { return {type, {}, 0, {}, 0666, 0, 0}; }

// Windows counts 100 ns from 1601, and can hold times that the clock cannot.
std::chrono::sys_time<std::chrono::nanoseconds> timeOf(FILETIME time) noexcept {
  constexpr std::uint64_t kTicksTo1970 = 116'444'736'000'000'000;
  constexpr std::int64_t kFarthest = 90'000'000'000'000'000;
  const auto ticks =
      static_cast<std::int64_t>(joined(time.dwHighDateTime, time.dwLowDateTime) - kTicksTo1970);
  return std::chrono::sys_time<std::chrono::nanoseconds>(
      std::chrono::nanoseconds(100 * std::clamp(ticks, -kFarthest, kFarthest)));
}

// On ReFS only the long id is unique. Its upper half, the folder's number, is mixed in.
FileId idOf(HANDLE file, const BY_HANDLE_FILE_INFORMATION& found) noexcept {
  FILE_ID_INFO info{};
  if (::GetFileInformationByHandleEx(file, FileIdInfo, &info, sizeof info) == FALSE) {
    return {found.dwVolumeSerialNumber, joined(found.nFileIndexHigh, found.nFileIndexLow)};
  }
  std::array<std::uint64_t, 2> halves{};
  std::memcpy(halves.data(), &info.FileId, sizeof halves);
  return {info.VolumeSerialNumber, halves[0] ^ halves[1] * 0x9e3779b97f4a7c15};
}

// Files in the cloud, and those that share their blocks, are reparse points too.
bool isLink(const File& file) noexcept {
  FILE_ATTRIBUTE_TAG_INFO info{};
  return ::GetFileInformationByHandleEx(handleOf(file), FileAttributeTagInfo, &info, sizeof info) !=
             FALSE &&
         (info.FileAttributes & FILE_ATTRIBUTE_REPARSE_POINT) != 0 &&
         IsReparseTagNameSurrogate(info.ReparseTag) != 0;
}

std::optional<FileStatus> examine(const std::filesystem::path& path, DWORD attributes) noexcept {
  if (const std::optional<int> stream = standardStreamAt(path)) return descriptorStatus(*stream);
  const std::wstring name = systemPath(path);
  // To open a pipe is to use up its connection.
  if (const std::wstring_view device = LR"(\\.\)"; name.starts_with(device)) {
    if (::_wcsnicmp(name.c_str() + device.size(), LR"(pipe\)", 5) == 0)
      return withoutDetails(FileType::Pipe);
    if (name.find(L'\\', device.size()) == std::wstring::npos)
      return withoutDetails(FileType::Device);
  }
  const File file = openHandle(name, FILE_READ_ATTRIBUTES, OPEN_EXISTING, attributes);
  std::optional<FileStatus> status =
      file.isOpen() ? descriptorStatus(file.descriptor()) : std::nullopt;
  if (status && attributes != 0 && isLink(file)) status->type = FileType::Link;
  return status;
}

}  // namespace

std::optional<FileStatus> statusOf(const std::filesystem::path& path) noexcept {
  return examine(path, 0);
}

std::optional<FileStatus> linkStatusOf(const std::filesystem::path& path) noexcept {
  const std::optional<FileStatus> own = examine(path, FILE_FLAG_OPEN_REPARSE_POINT);
  return !own || own->type == FileType::Link ? own : statusOf(path);
}

std::optional<FileStatus> descriptorStatus(int descriptor) noexcept {
  HANDLE file = handleOf(descriptor);
  const DWORD kind = ::GetFileType(file);
  if (kind == FILE_TYPE_PIPE) return withoutDetails(FileType::Pipe);
  if (kind == FILE_TYPE_CHAR) return withoutDetails(FileType::Device);
  BY_HANDLE_FILE_INFORMATION found{};
  if (!succeeded(::GetFileInformationByHandle(file, &found))) return std::nullopt;
  FileStatus status =
      withoutDetails((found.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY) != 0 ? FileType::Directory
                                                                              : FileType::Regular);
  status.id = idOf(file, found);
  status.size = joined(found.nFileSizeHigh, found.nFileSizeLow);
  status.modified = timeOf(found.ftLastWriteTime);
  return status;
}

}  // namespace poppack::os
