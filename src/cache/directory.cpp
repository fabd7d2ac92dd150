#include "cache/directory.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "io/listing.hpp"
#include "poppack/probe.hpp"

namespace poppack::cache::detail {
namespace {

// Tells backup tools to skip the folder. The first line is fixed by the convention.
constexpr std::string_view kCacheTag =
    "Signature: 8a477f597d28d172789f06886806bc55\n# Poppack's compile cache. Safe to remove.\n";

// Whether it was missing.
bool makeFolder(const fs::path& path, mode_t mode) {
  if (::mkdir(path.c_str(), mode) == 0) return true;
  if (errno == ENOENT && path.has_relative_path()) {
    // As XDG asks. The entries are code that will run, and may show their sources.
    makeFolder(path.parent_path(), 0700);
    if (::mkdir(path.c_str(), mode) == 0) return true;
  }
  if (errno != EEXIST) failOn(path, "create the directory");
  return false;
}

// A folder that is gone is empty.
std::vector<fs::path> namesIn(const fs::path& folder) {
  poppack::detail::Listing listing = poppack::detail::listDirectory(folder);
  if (listing.problem != 0 && listing.problem != ENOENT) failOn(folder, "list", listing.problem);
  return std::move(listing.paths);
}

// What Sink::toFile() leaves if its process is killed.
bool isTemporary(const fs::path& path) {
  return path.filename().native().starts_with(".poppack-") && path.extension() == ".tmp";
}

bool isShard(const fs::path& path) {
  const std::string name = path.filename();
  std::error_code error;
  return name.size() == 2 && parseId(name + std::string(30, '0')) && fs::is_directory(path, error);
}

}  // namespace

void publish(const fs::path& path, Bytes bytes) {
  // A Sink would follow a link, wait on a FIFO and refuse a write-protected file.
  if (struct stat old{}; ::lstat(path.c_str(), &old) == 0 &&
                         (!S_ISREG(old.st_mode) ||
                          ::faccessat(AT_FDCWD, path.c_str(), R_OK | W_OK, AT_EACCESS) != 0)) {
    if (std::remove(path.c_str()) != 0 && errno != ENOENT) failOn(path, "replace");
  }
  const std::shared_ptr<Sink> sink = Sink::toFile(path);
  try {
    sink->write(bytes);
    sink->commit();
  } catch (const Error& error) {
    throw Error(error.code(), inQuotes(path.native()) + ": " + error.what(), error.systemError());
  }
}

// Read rather than mapped, so that nothing done to the file later can reach the caller.
std::optional<View> readWhole(const fs::path& path) {
  const std::optional<OpenFile> file = OpenFile::open(path, O_RDONLY);
  if (!file) return std::nullopt;
  const auto size = static_cast<std::size_t>(file->status().st_size);
  if (constexpr std::size_t kTooMuchToReadOnTrust = 64 << 20; size > kTooMuchToReadOnTrust) {
    if (const ProbeResult result = probe(path); !result) throw Error(*result.error);
  }
  const auto bytes = std::make_shared<Buffer>(size);
  return View({bytes->data(), file->read(*bytes)}, bytes);
}

std::optional<View> Directory::read(const Hash& id) const { return readWhole(entryPath(id)); }

bool Directory::makeRoot() const {
  if (!makeFolder(root_, 0777)) return false;
  tag();
  return true;
}

void Directory::tag() const {
  if (::access(tagPath().c_str(), F_OK) != 0) publish(tagPath(), kCacheTag);
}

void Directory::makeShard(const Hash& id) const {
  const fs::path shard = shardOf(id);
  if (::mkdir(shard.c_str(), 0777) != 0 && errno != EEXIST) failOn(shard, "create the directory");
}

void Directory::write(const Hash& id, Bytes file) const {
  publish(entryPath(id), file);
  touch(id);
}

void Directory::touch(const Hash& id) const {
  if (const auto file = OpenFile::open(entryPath(id), O_RDONLY)) file->touch();
}

Inventory Directory::inventory() const {
  Inventory found;
  for (const fs::path& shard : namesIn(root_)) {
    if (isTemporary(shard)) found.temporaries.push_back(shard);
    if (!isShard(shard)) continue;
    found.shards.push_back(shard);
    for (const fs::path& path : namesIn(shard)) {
      const std::optional<Hash> id = parseId(path.stem().native());
      struct stat status {};
      if (isTemporary(path)) {
        found.temporaries.push_back(path);
      } else if (id && path == lockPath(*id)) {
        found.locks.push_back(path);
      } else if (id && path == entryPath(*id) && ::stat(path.c_str(), &status) == 0 &&
                 !S_ISDIR(status.st_mode)) {
        found.entries.push_back(
            {*id, static_cast<std::uint64_t>(status.st_size), modificationTime(status)});
      }
    }
  }
  std::ranges::sort(found.entries, {}, &Shelved::id);
  return found;
}

}  // namespace poppack::cache::detail
