#include <windows.h>

// These need windows.h first.
#include <psapi.h>
#include <tlhelp32.h>

#include <array>
#include <atomic>

#include "support/support.hpp"

namespace poppack::test {
namespace {

std::wstring uniqueWord() {
  static std::atomic<int> count = 0;
  return std::to_wstring(::GetCurrentProcessId()) + L'-' + std::to_wstring(++count);
}

template <typename Function>
Function* wineFunction(const char* library, const char* name) {
  auto* found = reinterpret_cast<void*>(::GetProcAddress(::GetModuleHandleA(library), name));
  if (found == nullptr) throw std::runtime_error("this test needs Wine, for a shell");
  return reinterpret_cast<Function*>(found);
}

}  // namespace

// In the working directory, since under Wine only that drive also has the host's files.
fs::path makeTemporaryFolder() {
  fs::path folder;
  do {
    folder = fs::current_path() / (L"poppack-tést-日本-" + uniqueWord());
  } while (!fs::create_directory(folder));
  return folder;
}

// remove_all() never returns from a link of the host's that dangles.
void removeFolder(const fs::path& folder) {
  runShell("rm -rf '" + shellPath(folder.parent_path()) + '/' + toText(folder.filename()) + "'");
}

int runShell(const std::string& command) {
  const std::array<const char*, 4> words{"/bin/sh", "-c", command.c_str(), nullptr};
  return wineFunction<int(const char* const*, int)>("ntdll", "__wine_unix_spawnvp")(words.data(),
                                                                                    1);
}

std::string shellPath(const fs::path& path) {
  char* text =
      wineFunction<char*(const wchar_t*)>("kernel32", "wine_get_unix_file_name")(path.c_str());
  std::string result = text;
  ::HeapFree(::GetProcessHeap(), 0, text);
  return result;
}

// It lasts as long as this process.
fs::path makePipe(const fs::path& wanted) {
  std::wstring name = LR"(\\.\pipe\poppack-)" + uniqueWord() + wanted.filename().native();
  EXPECT_NE(
      HandleToLong(::CreateNamedPipeW(name.c_str(), PIPE_ACCESS_DUPLEX, 0, 1, 0, 0, 0, nullptr)),
      -1);
  return name;
}

void makeLink(const fs::path& target, const fs::path& link) {
  const std::string to = target.is_absolute() ? shellPath(target) : toText(target);
  ASSERT_EQ(runShell("ln -s '" + to + "' '" + shellPath(link) + "'"), 0);
}

std::size_t mappingsOf(const fs::path& file) {
  const std::wstring ending = (file.parent_path().filename() / file.filename()).native();
  std::size_t count = 0;
  MEMORY_BASIC_INFORMATION region{};
  for (char* at = nullptr; ::VirtualQuery(at, &region, sizeof region) != 0;
       at += region.RegionSize) {
    if (region.Type != MEM_MAPPED || region.AllocationBase != at) continue;
    std::array<wchar_t, 1024> name{};
    ::GetMappedFileNameW(::GetCurrentProcess(), at, name.data(), name.size());
    if (std::wstring_view(name.data()).ends_with(ending)) ++count;
  }
  return count;
}

std::ptrdiff_t threadCount() {
  HANDLE all = ::CreateToolhelp32Snapshot(TH32CS_SNAPTHREAD, 0);
  THREADENTRY32 thread{};
  thread.dwSize = sizeof thread;
  std::ptrdiff_t count = 0;
  for (BOOL has = ::Thread32First(all, &thread); has != FALSE; has = ::Thread32Next(all, &thread)) {
    if (thread.th32OwnerProcessID == ::GetCurrentProcessId()) ++count;
  }
  ::CloseHandle(all);
  return count;
}

void makeReadOnly(void* pages, std::size_t size) {
  DWORD before = 0;
  ASSERT_TRUE(::VirtualProtect(pages, size, PAGE_READONLY, &before));
}

}  // namespace poppack::test
