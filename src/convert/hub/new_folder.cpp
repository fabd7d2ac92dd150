#include "convert/hub/new_folder.hpp"

#include "convert/common/messages.hpp"
#include "os/files/file.hpp"
#include "os/files/paths.hpp"
#include "support/fail.hpp"
#include "support/path_text.hpp"

namespace poppack::convert {
namespace {

// Within the folder, which may be a mount point, and keeps its own owner and mode. It is not
// hidden, so that the user sees what a killed export left.
constexpr const char* kStaging = "poppack-unfinished-export";

void syncNamesIn(const std::filesystem::path& folder) {
  os::File::open(folder, os::kDirectoryHandle).syncNames();
}

}  // namespace

NewFolder::Made::~Made() {
  for (auto path = paths.rbegin(); path != paths.rend(); ++path) {
    if (!os::tryRemoveFile(*path)) os::tryRemoveDirectory(*path);
  }
}

NewFolder::NewFolder(std::filesystem::path path, bool sync, bool atomic)
    : path_(std::move(path)),
      staging_(atomic ? path_ / toPath(kStaging) : path_),
      sync_(sync),
      atomic_(atomic) {
  withContext(toText(path_), [&] {
    if (os::makeDirectories(path_)) made_.paths.push_back(path_);
    const os::Listing listing = os::listDirectory(path_);
    if (listing.problem != 0) detail::failSystem("list the folder", listing.problem);
    if (!listing.paths.empty()) {
      fail(ErrorCode::Io, "the folder is not empty: it holds {}",
           quote(toText(listing.paths.front().filename())));
    }
    if (!atomic_) return;
    if (!os::tryMakeDirectory(staging_, 0700)) detail::failSystem("write to the folder");
    made_.paths.push_back(staging_);
  });
}

std::shared_ptr<Sink> NewFolder::create(const std::filesystem::path& name) {
  std::filesystem::path folder;
  for (const std::filesystem::path& level : name.parent_path()) {
    if (!os::tryMakeDirectory(staging_ / (folder /= level))) continue;
    made_.paths.push_back(staging_ / folder);
    folders_.push_back(folder);
  }
  if (os::linkStatusOf(staging_ / name)) {
    fail(ErrorCode::Conflict, "this drive takes {} for a name that the folder already has",
         quote(toText(name)));
  }
  made_.paths.push_back(staging_ / name);
  files_.push_back(name);
  return Sink::toFile(staging_ / name, sync_, atomic_);
}

void NewFolder::commit() {
  withContext(toText(path_), [&] {
    if (atomic_) moveIntoPlace();
    if (!sync_) return;
    for (const std::filesystem::path& folder : folders_) syncNamesIn(path_ / folder);
    syncNamesIn(path_);
    if (!made_.paths.empty() && made_.paths.front() == path_) syncNamesIn(path_ / "..");
  });
  made_.paths.clear();
}

void NewFolder::moveIntoPlace() {
  // A mounted bucket cannot rename a folder.
  for (const std::filesystem::path& folder : folders_) {
    if (!os::tryMakeDirectory(path_ / folder)) detail::failSystem("make a subfolder");
    made_.paths.push_back(path_ / folder);
  }
  for (const std::filesystem::path& file : files_) {
    made_.paths.push_back(path_ / file);
    os::moveEntry(staging_ / file, path_ / file);
  }
  for (auto folder = folders_.rbegin(); folder != folders_.rend(); ++folder) {
    os::tryRemoveDirectory(staging_ / *folder);
  }
  os::tryRemoveDirectory(staging_);
}

}  // namespace poppack::convert
