#include "cache/local/directory.hpp"

#include <algorithm>

#include "os/files/paths.hpp"
#include "os/files/permissions.hpp"
#include "os/files/temporary.hpp"

namespace poppack::cache::detail {
namespace {

// Tells backup tools to skip the folder. The first line is fixed by the convention.
constexpr std::string_view kCacheTag =
    "Signature: 8a477f597d28d172789f06886806bc55\n# Poppack's compile cache. Safe to remove.\n";

// A folder that is gone is empty.
std::vector<fs::path> namesIn(const fs::path& folder) {
  os::Listing listing = os::listDirectory(folder);
  if (listing.problem != 0 && listing.problem != ENOENT) failOn(folder, "list", listing.problem);
  return std::move(listing.paths);
}

bool isShard(const fs::path& path) {
  const std::string name = path.filename();
  return name.size() == 2 && parseId(name + std::string(30, '0')) &&
         os::hasType(path, os::FileType::Directory);
}

bool restrictFolder(const fs::path& folder, unsigned mode) {
  const std::optional<os::FileStatus> status = os::statusOf(folder);
  return status && status->type == os::FileType::Directory && (status->mode & 0777 & ~mode) != 0 &&
         os::trySetMode(folder, status->mode & mode);
}

}  // namespace

std::optional<View> Directory::read(const Hash& id) const { return readWhole(entryPath(id)); }

unsigned Directory::folderMode() const {
  constexpr unsigned kForAGroup = 02020;  // Set-group-id, and writable by the group.
  const std::optional<os::FileStatus> top = os::statusOf(root_.parent_path());
  if (!top || (top->mode & kForAGroup) != kForAGroup) return kPrivateFolder;
  return kPrivateFolder | (top->mode & 02075);
}

bool Directory::restrictRoot() const { return restrictFolder(root_, folderMode()); }

bool Directory::makeRoot() const {
  if (!atPath(root_, [&] { return os::makeDirectories(root_, kPrivateFolder); })) return false;
  os::trySetMode(root_, folderMode());
  tag();
  return true;
}

void Directory::tag() const {
  if (!os::statusOf(tagPath())) publish(tagPath(), kCacheTag, fileMode());
}

void Directory::makeShard(const Hash& id) const {
  const fs::path shard = shardOf(id);
  const unsigned mode = folderMode();
  if (os::tryMakeDirectory(shard, mode)) {
    if (mode != kPrivateFolder) os::trySetMode(shard, mode);
  } else if (errno == EEXIST) {
    restrictFolder(shard, mode);
  } else {
    failOn(shard, "create the directory");
  }
}

void Directory::write(const Hash& id, Bytes file) const {
  publish(entryPath(id), file, fileMode());
  touch(id);
}

void Directory::rewrite(const Hash& id, Bytes file) const {
  const fs::path path = entryPath(id);
  const std::optional<os::FileStatus> old = os::linkStatusOf(path);
  if (!old || old->type != os::FileType::Regular) return write(id, file);
  atPath(path, [&] { os::publishInPlaceOf(path, file, *old); });
  touch(id);
}

void Directory::touch(const Hash& id) const {
  if (const auto opened = openRegularFile(entryPath(id), os::kRead)) opened->file.touch();
}

Inventory Directory::inventory() const {
  Inventory found;
  for (const fs::path& shard : namesIn(root_)) {
    if (os::isPendingFileName(shard)) found.temporaries.push_back(shard);
    if (!isShard(shard)) continue;
    found.shards.push_back(shard);
    for (const fs::path& path : namesIn(shard)) {
      const std::optional<Hash> id = parseId(path.stem().native());
      if (os::isPendingFileName(path)) {
        found.temporaries.push_back(path);
      } else if (id && path == lockPath(*id)) {
        found.locks.push_back(path);
      } else if (id && (path == entryPath(*id) || path == keyRecordPath(*id))) {
        const std::optional<os::FileStatus> status = os::statusOf(path);
        if (!status || status->type == os::FileType::Directory) continue;
        (path.extension() == ".pop" ? found.entries : found.keyRecords)
            .push_back({*id, status->size,
                        std::chrono::floor<std::chrono::system_clock::duration>(status->modified)});
      }
    }
  }
  std::ranges::sort(found.entries, {}, &ListedEntry::id);
  return found;
}

}  // namespace poppack::cache::detail
