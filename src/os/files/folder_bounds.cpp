#include "os/files/folder_bounds.hpp"

#include "os/files/paths.hpp"
#include "support/fail.hpp"
#include "support/path_text.hpp"

namespace poppack::os {
namespace {

std::filesystem::path realPathOf(const std::filesystem::path& path) {
  return detail::withContext(detail::toText(path), [&] { return realPath(path); });
}

// The cache's layout is CACHE/models--OWNER--NAME/snapshots/COMMIT.
std::filesystem::path repositoryOf(std::filesystem::path folder) {
  for (; folder.has_relative_path(); folder = folder.parent_path()) {
    const std::filesystem::path snapshots = folder.parent_path();
    if (snapshots.filename() == "snapshots" &&
        detail::toText(snapshots.parent_path().filename()).find("--") != std::string::npos) {
      return snapshots.parent_path();
    }
  }
  return {};
}

}  // namespace

std::filesystem::path hiddenPart(const std::filesystem::path& name) {
  std::filesystem::path part;
  for (const std::filesystem::path& level : name) {
    part /= level;
    if (detail::toText(level).starts_with('.') && level != ".") return part;
  }
  return {};
}

FolderBounds::FolderBounds(const std::filesystem::path& folder)
    : root_(realPathOf(folder.empty() ? "." : folder)), repository_(repositoryOf(root_)) {}

void FolderBounds::require(const std::filesystem::path& path) const {
  const std::filesystem::path real = realPathOf(path);
  const std::filesystem::path relative = real.lexically_relative(root_);
  // No relative path leads to another drive.
  const std::filesystem::path hidden = hiddenPart(relative.empty() ? ".." : relative);
  if (hidden.empty() || isBlob(real)) return;
  detail::fail(ErrorCode::Unsupported,
               "{}: it leads to {}, which is {} the folder; if it belongs there, copy it in",
               detail::printable(detail::toText(path)), detail::quote(detail::toText(real)),
               hidden == ".." ? "outside" : "hidden in");
}

std::vector<std::filesystem::path> FolderBounds::enter(const std::filesystem::path& folder,
                                                       FileId id) {
  constexpr int kMostVisits = 256;
  require(folder);
  if (++visits_[id] > kMostVisits) {
    detail::fail(ErrorCode::LimitExceeded, "links lead to the folder {} in over {} ways",
                 detail::quote(detail::toText(realPathOf(folder))), kMostVisits);
  }
  Listing listing = listDirectory(folder);
  if (listing.problem != 0) {
    detail::failSystem("list " + detail::quote(detail::toText(folder)), listing.problem);
  }
  return std::move(listing.paths);
}

// Real paths are compared, so a "blobs" that is itself a link, or that holds one, gains nothing.
bool FolderBounds::isBlob(const std::filesystem::path& real) const {
  if (repository_.empty() || !hasType(real, FileType::Regular)) return false;
  if (real.parent_path() == repository_ / "blobs") return true;
  // A repository's blob may be a link to one that the cache's repositories share.
  const std::filesystem::path shared = repository_.parent_path() / "blobs";
  return real.parent_path() == shared / real.filename().native().substr(0, 2) &&
         hasType(shared / ".huggingface-shared-blobs", FileType::Regular);
}

}  // namespace poppack::os
