#include <algorithm>
#include <array>
#include <cstring>

#include "os/files/file_status.hpp"
#include "os/windows/win32.hpp"

namespace poppack::os {
namespace {

bool ask(HANDLE file, FILE_INFO_BY_HANDLE_CLASS question, auto& answer) noexcept {
  return succeeded(::GetFileInformationByHandleEx(file, question, &answer, sizeof answer));
}

FileStatus withoutDetails(FileType type) noexcept { return {type, {}, 0, {}, 0666, 0, 0}; }

// Windows counts 100 ns from 1601, and can hold times that the clock cannot.
std::chrono::sys_time<std::chrono::nanoseconds> timeOf(std::uint64_t time) noexcept {
  constexpr std::uint64_t kTicksTo1970 = 116'444'736'000'000'000;
  constexpr std::int64_t kFarthest = 90'000'000'000'000'000;
  const auto ticks = static_cast<std::int64_t>(time - kTicksTo1970);
  return std::chrono::sys_time<std::chrono::nanoseconds>(
      std::chrono::nanoseconds(100 * std::clamp(ticks, -kFarthest, kFarthest)));
}

// On ReFS only the long id is unique. Its upper half, the folder's number, is mixed in.
std::optional<FileId> idOf(HANDLE file) noexcept {
  FILE_ID_INFO info{};
  if (!ask(file, FileIdInfo, info)) {
    BY_HANDLE_FILE_INFORMATION older{};
    if (!succeeded(::GetFileInformationByHandle(file, &older))) return std::nullopt;
    return FileId{older.dwVolumeSerialNumber,
                  std::uint64_t{older.nFileIndexHigh} << 32 | older.nFileIndexLow};
  }
  std::array<std::uint64_t, 2> halves{};
  std::memcpy(halves.data(), &info.FileId, sizeof halves);
  return FileId{info.VolumeSerialNumber, halves[0] ^ halves[1] * 0x9e3779b97f4a7c15};
}

// Files in the cloud, and those that share their blocks, are reparse points too.
bool isLink(const File& file) noexcept {
  FILE_ATTRIBUTE_TAG_INFO info{};
  return ask(handleOf(file), FileAttributeTagInfo, info) &&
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
  FILE_STANDARD_INFO sizes{};
  FILE_BASIC_INFO times{};
  if (!ask(file, FileStandardInfo, sizes) || !ask(file, FileBasicInfo, times)) return std::nullopt;
  const std::optional<FileId> id = idOf(file);
  if (!id) return std::nullopt;
  FileStatus status =
      withoutDetails(sizes.Directory != FALSE ? FileType::Directory : FileType::Regular);
  status.id = *id;
  status.size = static_cast<std::uint64_t>(sizes.EndOfFile.QuadPart);
  status.modified = timeOf(static_cast<std::uint64_t>(times.LastWriteTime.QuadPart));
  return status;
}

}  // namespace poppack::os
