#pragma once

#include <dirent.h>

#include <cerrno>
#include <filesystem>
#include <memory>
#include <string_view>
#include <vector>

// Inline, because the cache's library uses it too.
namespace poppack::detail {

struct Listing {
  std::vector<std::filesystem::path> paths;
  /// The errno that ended it early, or 0.
  int problem = 0;
};

/// In place of directory_iterator, which in libstdc++ ends the process if an allocation fails.
inline Listing listDirectory(const std::filesystem::path& directory) {
  Listing listing;
  const auto close = [](DIR* open) { ::closedir(open); };
  const std::unique_ptr<DIR, decltype(close)> stream(::opendir(directory.c_str()), close);
  while (stream) {
    errno = 0;
    const dirent* entry = ::readdir(stream.get());
    if (entry == nullptr) break;
    const std::string_view name = entry->d_name;
    if (name != "." && name != "..") listing.paths.push_back(directory / name);
  }
  listing.problem = errno;
  return listing;
}

}  // namespace poppack::detail
