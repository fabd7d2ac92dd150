#include "os/files/permissions.hpp"

#include <array>
#include <cwchar>
#include <vector>

#include "os/windows/privacy.hpp"
#include "poppack/log.hpp"
#include "support/path_text.hpp"
#include "support/text.hpp"

// It needs windows.h first.
#include <sddl.h>

namespace poppack::os {
namespace {

// To be freed with LocalFree(). A thread may be acting for another user than its process.
wchar_t* idOfThisUser() noexcept {
  HANDLE token = nullptr;
  if (::OpenThreadToken(::GetCurrentThread(), TOKEN_QUERY, TRUE, &token) == FALSE) {
    ::OpenProcessToken(::GetCurrentProcess(), TOKEN_QUERY, &token);
  }
  const File closing = adopt(token);
  struct {
    TOKEN_USER head;
    std::array<std::byte, SECURITY_MAX_SID_SIZE> id;
  } user{};
  DWORD size = 0;
  wchar_t* text = nullptr;
  if (succeeded(::GetTokenInformation(token, TokenUser, &user, sizeof user, &size))) {
    succeeded(::ConvertSidToStringSidW(user.head.User.Sid, &text));
  }
  return text;
}

bool tryCopySecurity(const std::wstring& from, const File& to, SECURITY_INFORMATION parts) {
  DWORD size = 0;
  ::GetFileSecurityW(from.c_str(), parts, nullptr, 0, &size);
  std::vector<std::byte> security(size);
  if (size == 0 || ::GetFileSecurityW(from.c_str(), parts, security.data(), size, &size) == FALSE)
    return false;
  // Without the request, the file would no longer follow changes to its folder's list.
  SECURITY_DESCRIPTOR_CONTROL control = 0;
  ::GetSecurityDescriptorControl(security.data(), &control, &size);
  if ((control & SE_DACL_AUTO_INHERITED) != 0) {
    ::SetSecurityDescriptorControl(security.data(), SE_DACL_AUTO_INHERIT_REQ,
                                   SE_DACL_AUTO_INHERIT_REQ);
  }
  return ::SetKernelObjectSecurity(handleOf(to), parts, security.data()) != FALSE;
}

}  // namespace

NewSecurity::NewSecurity(unsigned mode, bool isDirectory) noexcept {
  if (!isPrivateMode(mode)) return;
  wchar_t* user = idOfThisUser();
  isValid_ = user != nullptr;
  if (!isValid_) return;
  // A list that inherits nothing, and allows all to one user. An id has under 200 characters.
  std::array<wchar_t, 256> list{};
  std::swprintf(list.data(), list.size(), L"D:P(A;%ls;FA;;;%ls)", isDirectory ? L"OICI" : L"",
                user);
  ::LocalFree(user);
  isValid_ = succeeded(::ConvertStringSecurityDescriptorToSecurityDescriptorW(
      list.data(), SDDL_REVISION_1, &attributes_.lpSecurityDescriptor, nullptr));
}

bool hasAccessLists(const File& file) noexcept {
  DWORD abilities = 0;
  const BOOL isKnown = ::GetVolumeInformationByHandleW(handleOf(file), nullptr, 0, nullptr, nullptr,
                                                       &abilities, nullptr, 0);
  return isKnown == FALSE || (abilities & FILE_PERSISTENT_ACLS) != 0;
}

// Few users may give a file away, and its owner has no access by that alone.
void copyPermissions(const std::filesystem::path& path, const FileStatus& /*old*/,
                     const File& file) {
  constexpr SECURITY_INFORMATION kOwners = OWNER_SECURITY_INFORMATION | GROUP_SECURITY_INFORMATION;
  const std::wstring from = systemPath(path);
  if (hasAccessLists(file) && !tryCopySecurity(from, file, DACL_SECURITY_INFORMATION | kOwners) &&
      !tryCopySecurity(from, file, DACL_SECURITY_INFORMATION)) {
    logWarning(detail::printable(detail::toText(path)) +
               ": cannot keep all of the file's permissions");
  }
}

}  // namespace poppack::os
