#pragma once

#include <filesystem>
#include <map>
#include <vector>

#include "os/files/file_status.hpp"
#include "support/export.hpp"

namespace poppack::os {

/// The first part of `name` that ends in a level which starts with a dot. Empty if there is none.
POPPACK_SUPPORT std::filesystem::path hiddenPart(const std::filesystem::path& name);

/// Keeps a folder that someone else made from drawing the user's own files into a Poppack file.
class POPPACK_SUPPORT FolderBounds {
 public:
  explicit FolderBounds(const std::filesystem::path& folder);

  /// Throws Error(Unsupported) if `path` leads outside the folder, or to what is hidden in it. A
  /// snapshot in the Hub's cache may lead to that cache's blobs.
  void require(const std::filesystem::path& path) const;

  /// Lists a folder that is within the bounds, and whose id is `id`. A few dozen links can make
  /// billions of paths, so this throws Error(LimitExceeded) if a walk comes back too often.
  std::vector<std::filesystem::path> enter(const std::filesystem::path& folder, FileId id);

 private:
  bool isBlob(const std::filesystem::path& real) const;

  std::filesystem::path root_;
  std::filesystem::path repository_;  // Empty unless the folder is in a snapshot.
  std::map<FileId, int> visits_;
};

}  // namespace poppack::os
