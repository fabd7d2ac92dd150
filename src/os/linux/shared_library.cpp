#include "os/programs/shared_library.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <sys/mman.h>

#include "os/programs/elf_file.hpp"
#include "support/fail.hpp"

namespace poppack::os {
namespace {

void* orFailAsLoaderSays(void* result) {
  if (result != nullptr) return result;
  const char* cause = ::dlerror();
  detail::fail(ErrorCode::Unsupported, "{}",
               detail::printable(cause != nullptr ? cause : "not found"));
}

const link_map& linkMapOf(void* handle) {
  link_map* map = nullptr;
  ::dlinfo(handle, RTLD_DI_LINKMAP, static_cast<void*>(&map));
  return *static_cast<link_map*>(orFailAsLoaderSays(map));
}

File sealedFileOf(std::string_view name, Bytes bytes) {
  const std::string shortName = detail::printable(name).substr(0, 200);
  File file(::memfd_create(shortName.c_str(), MFD_CLOEXEC | MFD_ALLOW_SEALING));
  if (!file.isOpen()) detail::failSystem("make a file in memory");
  file.write(bytes);
  if (::fcntl(file.descriptor(), F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_SHRINK | F_SEAL_GROW) != 0) {
    detail::failSystem("seal a file in memory");
  }
  return file;
}

// The loader knows a library by its path, and one that cannot be unloaded outlives its descriptor.
// So the path also spells the file's inode number, in steps that lead nowhere.
std::string uniquePathOf(const File& file) {
  // By number, since "self" would mean the debugger to a debugger.
  std::error_code noProc;
  std::string path =
      "/proc/" + std::filesystem::read_symlink("/proc/self", noProc).native() + "/fd/";
  if (noProc) detail::failSystem("load a library without /proc", noProc.value());
  for (std::uint64_t bits = file.status().id.inode; bits != 0; bits >>= 1) {
    path += (bits & 1) != 0 ? "./" : "/";
  }
  return path + std::to_string(file.descriptor());
}

}  // namespace

SharedLibrary::SharedLibrary(const char* name)
    : handle_(orFailAsLoaderSays(::dlopen(name, RTLD_LAZY | RTLD_LOCAL))) {}

void* SharedLibrary::symbol(const char* name) const {
  return orFailAsLoaderSays(::dlsym(handle_, name));
}

std::filesystem::path SharedLibrary::path() const { return linkMapOf(handle_).l_name; }

std::string SharedLibrary::buildId() const {
  const File file = File::open(path(), kRead);
  const auto fetch = [&](std::uint64_t offset, MutableBytes out) { file.readAt(offset, out); };
  return ElfFile(detail::Region(file.status().size, fetch)).buildId();
}

MemoryLibrary::MemoryLibrary(std::string_view name, Bytes bytes)
    : file_(sealedFileOf(name, bytes)) {
  const std::string path = uniquePathOf(file_);
  handle_ = ::dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle_ != nullptr) return;
  std::string_view cause = ::dlerror();
  if (cause.starts_with(path + ": ")) cause.remove_prefix(path.size() + 2);
  detail::fail(ErrorCode::Unsupported, "cannot load it: {}", detail::printable(cause));
}

MemoryLibrary::~MemoryLibrary() { ::dlclose(handle_); }

void* MemoryLibrary::find(const char* name) const noexcept { return ::dlsym(handle_, name); }

}  // namespace poppack::os
