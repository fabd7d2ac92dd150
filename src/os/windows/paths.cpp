#include <algorithm>
#include <array>
#include <memory>

#include "os/files/paths.hpp"
#include "os/windows/privacy.hpp"
#include "os/windows/win32.hpp"
#include "support/fail.hpp"

namespace poppack::os {
namespace {

namespace fs = std::filesystem;

constexpr std::wstring_view kLongPath = LR"(\\?\)";
constexpr std::wstring_view kLongNetworkPath = LR"(\\?\UNC\)";

std::wstring fullPath(const fs::path& path) {
  if (path.empty() || path.native().starts_with(kLongPath)) return path.native();
  return fetchText([&](wchar_t* text, DWORD size) {
           return ::GetFullPathNameW(path.c_str(), size, text, nullptr);
         })
      .value_or(path.native());
}

// Such a name is a device in every folder, and with any extension.
bool isDeviceName(std::string_view level) noexcept {
  const std::string_view stem = detail::trimmed(level.substr(0, level.find('.')));
  const auto startsWith = [&](std::string_view word) {
    return stem.size() >= word.size() && ::_strnicmp(stem.data(), word.data(), word.size()) == 0;
  };
  for (const std::string_view name : {"con", "prn", "aux", "nul", "conin$", "conout$"}) {
    if (stem.size() == name.size() && startsWith(name)) return true;
  }
  if (!startsWith("com") && !startsWith("lpt")) return false;
  const std::string_view number = stem.substr(3);
  return (number.size() == 1 && number >= "0" && number <= "9") || number == "¹" || number == "²" ||
         number == "³";
}

}  // namespace

std::wstring systemPath(const fs::path& path) noexcept try {
  std::wstring full = fullPath(path);
  if (full.empty() || full.starts_with(kLongPath) || full.starts_with(LR"(\\.\)")) return full;
  if (full.starts_with(LR"(\\)")) return std::wstring(kLongNetworkPath).append(full, 2);
  return std::wstring(kLongPath).append(full);
} catch (const std::bad_alloc&) {
  return {};
}

std::optional<int> standardStreamAt(const fs::path& path) noexcept {
  constexpr std::array<std::wstring_view, 3> kNames{L"/dev/stdin", L"/dev/stdout", L"/dev/stderr"};
  const auto* found = std::ranges::find(kNames, path.native());
  return found == kNames.end() ? std::nullopt
                               : std::optional(static_cast<int>(found - kNames.begin()));
}

LinkEnd followLinks(fs::path path) {
  refuseEmbeddedZero(path);
  const std::optional<FileStatus> status = linkStatusOf(path);
  if (status && status->type == FileType::Link) path = realPath(path);
  return {path, standardStreamAt(path)};
}

fs::path absolutePath(const fs::path& path) {
  return standardStreamAt(path) ? path : fs::path(fullPath(path));
}

fs::path realPath(const fs::path& path) {
  refuseEmbeddedZero(path);
  const File file = openHandle(systemPath(path), FILE_READ_ATTRIBUTES);
  if (!file.isOpen()) detail::failSystem("open");
  const std::optional<std::wstring> real = fetchText([&](wchar_t* text, DWORD size) {
    return ::GetFinalPathNameByHandleW(handleOf(file), text, size, 0);
  });
  if (!real) detail::failSystem("find where it leads");
  if (real->starts_with(kLongNetworkPath)) return LR"(\\)" + real->substr(kLongNetworkPath.size());
  return real->substr(real->starts_with(kLongPath) ? kLongPath.size() : 0);
}

bool isOrdinaryName(std::string_view name) noexcept {
  const auto isSpecial = [](char c) {
    return static_cast<unsigned char>(c) < ' ' ||
           std::string_view(R"(\:*?"<>|)").find(c) != std::string_view::npos;
  };
  if (name.starts_with('/') || std::ranges::any_of(name, isSpecial)) return false;
  while (!name.empty()) {
    const std::string_view level = name.substr(0, name.find('/'));
    name.remove_prefix(std::min(level.size() + 1, name.size()));
    if (level == "." || level == "..") continue;
    if (level.ends_with('.') || level.ends_with(' ') || isDeviceName(level)) return false;
  }
  return true;
}

// One that another program is using may yet be replaced.
bool mayWrite(const fs::path& path) noexcept {
  const std::wstring name = systemPath(path);
  if (!openHandle(name, FILE_WRITE_DATA).isOpen()) return errno == EBUSY;
  errno = EACCES;
  return (::GetFileAttributesW(name.c_str()) & FILE_ATTRIBUTE_READONLY) == 0;
}

bool tryMakeDirectory(const fs::path& path, unsigned mode) noexcept {
  NewSecurity security(mode, true);
  if (security.get() == nullptr) return false;
  if (succeeded(::CreateDirectoryW(systemPath(path).c_str(), security.get()))) return true;
  if (errno == EACCES) errno = statusOf(path) ? EEXIST : EACCES;  // The top of a drive.
  return false;
}

void moveEntry(const fs::path& from, const fs::path& to) {
  if (!succeeded(::MoveFileExW(systemPath(from).c_str(), systemPath(to).c_str(),
                               MOVEFILE_REPLACE_EXISTING))) {
    detail::failSystem("move it into place");
  }
}

bool tryRemoveFile(const fs::path& path) noexcept {
  return succeeded(::DeleteFileW(systemPath(path).c_str()));
}

bool tryRemoveDirectory(const fs::path& path) noexcept {
  return succeeded(::RemoveDirectoryW(systemPath(path).c_str()));
}

Listing listDirectory(const fs::path& directory) {
  const std::optional<FileStatus> status = statusOf(directory);
  if (!status || status->type != FileType::Directory) return {{}, status ? ENOTDIR : errno};
  Listing listing;
  WIN32_FIND_DATAW entry{};
  HANDLE first = ::FindFirstFileW(systemPath(directory / "*").c_str(), &entry);
  if (first == INVALID_HANDLE_VALUE) {  // NOLINT(performance-no-int-to-ptr)
    return {{}, ::GetLastError() == ERROR_FILE_NOT_FOUND ? 0 : errnoOf()};
  }
  const std::unique_ptr<void, decltype(&::FindClose)> search(first, ::FindClose);
  do {
    const std::wstring_view name = entry.cFileName;
    if (name != L"." && name != L"..") listing.paths.push_back(directory / name);
  } while (::FindNextFileW(search.get(), &entry) != FALSE);
  if (::GetLastError() != ERROR_NO_MORE_FILES) listing.problem = errnoOf();
  return listing;
}

}  // namespace poppack::os
