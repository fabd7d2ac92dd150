#include "opencl/shared/rocm.hpp"

#include <optional>
#include <string>

#include "os/files/file.hpp"

namespace poppack::opencl::detail {
namespace {

// Empty if the system does not tell.
std::string listMappedFiles() {
  const os::File file = os::File::tryOpen("/proc/self/maps", os::kRead);
  std::string list;
  for (std::string piece(65536, '\0'); file.isOpen();) {
    const std::size_t size = file.readSome(piece);
    if (size == 0) break;
    list.append(piece, 0, size);
  }
  return list;
}

// The directory above the one that the compiler's library is in.
std::optional<std::filesystem::path> loadedRocm() {
  const std::string list = listMappedFiles();
  const std::size_t end = list.find("/libamd_comgr.so");
  if (end == std::string::npos) return std::nullopt;
  // A line's path starts at its first slash.
  const std::size_t begin = list.find('/', list.rfind('\n', end) + 1);
  return std::filesystem::path(list.substr(begin, end - begin)).parent_path();
}

}  // namespace

bool isAnotherRocm(const std::filesystem::path& directory) {
  const std::optional<os::FileStatus> named = os::statusOf(directory);
  if (!named) return false;
  const std::optional<std::filesystem::path> loaded = loadedRocm();
  return !loaded || !os::leadsTo(*loaded, named->id);
}

}  // namespace poppack::opencl::detail
