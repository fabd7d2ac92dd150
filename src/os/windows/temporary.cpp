#include <chrono>
#include <cstring>
#include <thread>
#include <vector>

#include "os/files/paths.hpp"
#include "os/files/temporary.hpp"
#include "os/process/environment.hpp"
#include "os/process/process.hpp"
#include "os/windows/win32.hpp"
#include "poppack/log.hpp"
#include "support/call_context.hpp"
#include "support/fail.hpp"
#include "support/path_text.hpp"

namespace poppack::os {
namespace {

bool isInUse(int cause) { return cause == EACCES || cause == EBUSY; }

bool isOnAServer(const File& file) {
  FILE_REMOTE_PROTOCOL_INFO info{};
  return ::GetFileInformationByHandleEx(handleOf(file), FileRemoteProtocolInfo, &info,
                                        sizeof info) != FALSE;
}

bool tryRename(const File& file, const std::wstring& target, FILE_INFO_BY_HANDLE_CLASS how,
               DWORD flags) {
  const std::size_t nameSize = target.size() * sizeof(wchar_t);
  std::vector<FILE_RENAME_INFO> info(2 + nameSize / sizeof(FILE_RENAME_INFO));
  info[0].Flags = flags;
  info[0].FileNameLength = static_cast<DWORD>(nameSize);
  std::memcpy(MutableBytes(info).data() + offsetof(FILE_RENAME_INFO, FileName), target.data(),
              nameSize);
  return succeeded(::SetFileInformationByHandle(handleOf(file), how, info.data(),
                                                static_cast<DWORD>(Bytes(info).size())));
}

// Only the first way replaces a file that is open. NTFS has it; FAT, most servers and Wine do not.
bool tryReplace(const File& file, const std::wstring& target) {
  return tryRename(file, target, FileRenameInfoEx,
                   FILE_RENAME_FLAG_REPLACE_IF_EXISTS | FILE_RENAME_FLAG_POSIX_SEMANTICS) ||
         tryRename(file, target, FileRenameInfo, FILE_RENAME_FLAG_REPLACE_IF_EXISTS);
}

// Between the steps both files are whole and neither is marked for removal, so a kill loses none.
bool tryReplaceInTwoSteps(const File& file, const std::wstring& target, const std::wstring& aside) {
  const File old = openHandle(target, DELETE);
  if (!old.isOpen() || !tryRename(old, aside, FileRenameInfo, 0)) return false;
  if (tryRename(file, target, FileRenameInfo, 0)) {
    // Unlike DeleteFileW(), this works on a file that is mapped.
    if (!openHandle(aside, DELETE, OPEN_EXISTING, FILE_FLAG_DELETE_ON_CLOSE).isOpen()) {
      logWarning("cannot remove the old file, which is now " + narrow(aside));
    }
    return true;
  }
  const int cause = errno;
  if (!tryRename(old, target, FileRenameInfo, 0)) {
    detail::failSystem(fmt::format("move the new file into place, or the old one back from {}",
                                   detail::printable(narrow(aside))),
                       cause);
  }
  errno = cause;
  return false;
}

}  // namespace

// Here temporaryName_ is a whole path.
PendingFile::PendingFile(const std::filesystem::path& directory, unsigned mode)
    : directory_(File::open(directory, kDirectoryHandle)), creator_(processId()) {
  const std::wstring path = systemPath(directory / widen(newTemporaryName()));
  std::string name = narrow(path);
  constexpr DWORD kAccess = GENERIC_WRITE | FILE_READ_ATTRIBUTES | DELETE;
  file_ = openHandle(path, kAccess | WRITE_DAC | WRITE_OWNER, CREATE_NEW, 0, mode);
  // A share may let no one change permissions.
  if (!file_.isOpen() && errno == EACCES) file_ = openHandle(path, kAccess, CREATE_NEW, 0, mode);
  if (!file_.isOpen()) detail::failSystem("create a file in its directory");
  remember(std::move(name));
  // Then even a killed process leaves nothing. A server may refuse writes to such a file.
  if (!isOnAServer(file_)) trySetRemovedAtClose(handleOf(file_), true);
}

PendingFile::~PendingFile() {
  if (!temporaryName_.empty()) trySetRemovedAtClose(handleOf(file_), true);
}

void PendingFile::publish(const std::string& name, bool isRewrite) {
  std::wstring folder = widen(temporaryName_);
  folder.resize(folder.rfind(L'\\') + 1);
  const std::wstring target = folder + widen(name);
  const std::wstring aside = folder + widen(newTemporaryName());
  using namespace std::chrono_literals;
  // A virus scanner or an indexer holds a file for a moment.
  for (auto pause = 1ms;; pause *= 2) {
    {
      const std::lock_guard lock(terminationMutex());
      if (!trySetRemovedAtClose(handleOf(file_), false)) detail::failSystem("keep the new file");
      if (tryReplace(file_, target) ||
          (isRewrite && isInUse(errno) && tryReplaceInTwoSteps(file_, target, aside))) {
        undo_.cancel();
        break;
      }
    }
    if (!isInUse(errno)) detail::failSystem("move the new file into place");
    if (pause > 500ms) {
      throw Error(ErrorCode::Io,
                  "cannot replace the file, which is open or protected; close whatever reads or "
                  "maps it, or save under another name",
                  std::make_error_code(std::errc::text_file_busy));
    }
    detail::throwIfStopped();
    std::this_thread::sleep_for(pause);
  }
  temporaryName_.clear();
  file_ = File();
}

void PendingFile::remember(std::string temporaryName) noexcept {
  temporaryName_ = std::move(temporaryName);
  undo_.remove(file_, directory_, temporaryName_.c_str());
}

std::filesystem::path temporaryFolder() {
  if (const auto folder = variable("TMPDIR"); folder && !folder->empty())
    return detail::toPath(*folder);
  return fetchText([](wchar_t* text, DWORD size) { return ::GetTempPathW(size, text); })
      .value_or(L"");
}

File TemporaryFile::createVanishing(const std::filesystem::path& path) {
  File file = openHandle(systemPath(path), GENERIC_READ | GENERIC_WRITE, CREATE_NEW,
                         FILE_FLAG_DELETE_ON_CLOSE | FILE_ATTRIBUTE_TEMPORARY, 0600);
  if (!file.isOpen()) detail::failSystem("open");
  return file;
}

}  // namespace poppack::os
