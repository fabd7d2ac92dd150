#include "os/process/process.hpp"

#include <bit>
#include <memory>

#include "os/machine/random.hpp"
#include "os/process/environment.hpp"
#include "os/process/signals.hpp"
#include "os/windows/win32.hpp"
#include "support/fail.hpp"

// These need windows.h first.
#include <bcrypt.h>
#include <shellapi.h>

namespace poppack::os {

int processId() noexcept { return static_cast<int>(::GetCurrentProcessId()); }

// The mask is empty for a process that spans groups of processors.
unsigned usableCpus() noexcept {
  DWORD_PTR allowed = 0;
  DWORD_PTR all = 0;
  ::GetProcessAffinityMask(::GetCurrentProcess(), &allowed, &all);
  return allowed != 0 ? static_cast<unsigned>(std::popcount(allowed))
                      : ::GetActiveProcessorCount(ALL_PROCESSOR_GROUPS);
}

// Those of main() are in the system's code page, which lacks most characters.
std::vector<std::string> argumentsOf(int argc, char** /*argv*/) {
  const std::unique_ptr<wchar_t*, decltype(&::LocalFree)> words(
      ::CommandLineToArgvW(::GetCommandLineW(), &argc), ::LocalFree);
  if (!words) detail::failSystem("read the command line", errnoOf());
  std::vector<std::string> arguments;
  for (const wchar_t* word : std::span(words.get(), argc)) arguments.push_back(narrow(word));
  return arguments;
}

void raiseOpenFileLimit() noexcept {}

std::uint64_t randomBits() {
  std::uint64_t bits = 0;
  if (::BCryptGenRandom(nullptr, reinterpret_cast<UCHAR*>(&bits), sizeof bits,
                        BCRYPT_USE_SYSTEM_PREFERRED_RNG) != 0) {
    detail::failSystem("get random bytes", EIO);
  }
  return bits;
}

// No write raises a signal here.
WriteSignalGuard::WriteSignalGuard() noexcept = default;
WriteSignalGuard::~WriteSignalGuard() {}  // NOLINT(modernize-use-equals-default)
void raiseBrokenPipe() noexcept {}

bool isPrivileged() noexcept { return false; }

char pathListSeparator() noexcept { return ';'; }

std::optional<std::string> rawVariable(const char* name) {
  const std::wstring wideName = widen(name);
  const std::optional<std::wstring> value = fetchText([&](wchar_t* text, DWORD size) {
    return ::GetEnvironmentVariableW(wideName.c_str(), text, size);
  });
  return value ? std::optional(narrow(*value)) : std::nullopt;
}

void setVariable(const char* name, const std::string& value) {
  if (!succeeded(::SetEnvironmentVariableW(widen(name).c_str(), widen(value).c_str())))
    detail::failSystem("set a variable");
}

void unsetVariable(const char* name) { ::SetEnvironmentVariableW(widen(name).c_str(), nullptr); }

}  // namespace poppack::os
