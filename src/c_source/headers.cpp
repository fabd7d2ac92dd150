#include "c_source/headers.hpp"

#include <algorithm>
#include <cerrno>
#include <map>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "c_source/uncacheable.hpp"
#include "os/files/file.hpp"
#include "os/files/paths.hpp"
#include "os/process/fork_safe.hpp"
#include "os/process/process.hpp"
#include "support/call_context.hpp"
#include "support/hashing.hpp"
#include "support/parallel.hpp"
#include "support/text.hpp"

namespace poppack::c_source {
namespace {

constexpr std::size_t kMostHeaders = 4096;
constexpr std::size_t kMostHeaderBytes = 64 << 20;
constexpr std::size_t kHeadersPerThread = 16;

// What texts were found to say, by their hashes. Many kernels of a program share their headers.
using Scans = std::map<Hash, std::shared_ptr<const Directives>>;

// Never destroyed, since a thread may be compiling as the program exits.
os::Replaceable<std::shared_ptr<const Scans>>& scansOfProcess() {
  static auto& scans = *new os::Replaceable<std::shared_ptr<const Scans>>();
  return scans;
}

// Paths are plain text here, since parsing thousands costs more than reading their files.
struct Place {
  std::string label;
  std::string path;
};

// An absolute name replaces the directory.
std::string joinedPath(std::string_view directory, std::string_view name) {
  if (name.starts_with('/') || directory.empty()) return std::string(name);
  return std::string(directory).append(directory.ends_with('/') ? "" : "/").append(name);
}

std::string parentOf(std::string_view path) {
  const std::size_t slash = path.rfind('/');
  if (slash == std::string_view::npos) return "";
  const std::size_t last = path.find_last_not_of('/', slash);
  return std::string(path.substr(0, last == std::string_view::npos ? 1 : last + 1));
}

// One place, and what is learnt of it. Threads fill different ones.
struct Visit {
  Place place;
  std::optional<os::FileStatus> file{};
  os::FileId directory{};
  Attribute content{};
  Hash hash{};
  std::shared_ptr<const Directives> directives{};

  [[noreturn]] void refuse(const std::string& why) const {
    throw Uncacheable("the header " + detail::quote(place.path) + ' ' + why);
  }

  void examine() {
    const std::filesystem::path path = place.path;
    file = os::statusOf(path);
    if (!file && errno != ENOENT && errno != ENOTDIR) refuse("cannot be looked for");
    if (file && file->type == os::FileType::Directory) file.reset();
    if (!file) return;
    if (file->type != os::FileType::Regular) refuse("is not a regular file");
    if (const auto parent = os::statusOf(parentOf(place.path))) directory = parent->id;
  }

  void read(HeaderForm form, const Scans& known) {
    std::string text(file->size + 1, '\0');  // One more, to see that the file ends there.
    const auto readAll = [&] { text.resize(os::File::open(place.path, os::kRead).read(text)); };
    if (detail::failureOf(readAll) || text.size() != file->size) refuse("cannot be read whole");
    hash = detail::hash128(text);
    const auto scan = known.find(hash);
    try {
      directives =
          scan != known.end() ? scan->second : std::make_shared<Directives>(scanDirectives(text));
    } catch (const Uncacheable& error) {
      refuse(std::string("stands in the way: ") + error.what());
    }
    content = form == HeaderForm::Hash ? hash.toHex() : std::move(text);
  }
};

// Goes breadth first. Threads do each level's I/O, and the order of the result is fixed.
class HeaderWalk {
 public:
  HeaderWalk(const std::vector<SearchDirectory>& search, HeaderForm form) : form_(form) {
    if (!known_) known_ = std::make_shared<const Scans>();
    for (const SearchDirectory& one : search) search_.push_back({one.label, one.path.native()});
  }

  Headers run(const Directives& start) {
    want(start, nullptr);
    while (!wanted_.empty()) visitAll(std::exchange(wanted_, {}));
    rememberScans();
    return std::move(headers_);
  }

 private:
  // What a header includes depends on the directory through which it was found, too.
  using Identity = std::pair<os::FileId, os::FileId>;

  void rememberScans() {
    if (newScans_.empty()) return;
    if (known_->size() < kMostHeaders) newScans_.insert(known_->begin(), known_->end());
    scansOfProcess().set(std::make_shared<const Scans>(std::move(newScans_)));
  }

  // One look rules out all of "cuda/..." in a directory that has no "cuda".
  bool lacksFirstLevel(const Place& directory, std::string_view name) {
    const std::size_t slash = name.find('/');
    if (slash == 0 || slash == std::string_view::npos) return false;
    const auto [level, isNew] =
        isMissing_.try_emplace(joinedPath(directory.path, name.substr(0, slash)));
    if (isNew) level->second = !os::statusOf(level->first) && errno == ENOENT;
    return level->second;
  }

  void wantWithin(const Place& directory, std::string_view name) {
    if (form_ == HeaderForm::Hash && lacksFirstLevel(directory, name)) return;
    const auto [label, isNew] = labels_.insert(joinedPath(directory.label, name));
    if (isNew) wanted_.push_back({{*label, joinedPath(directory.path, name)}});
  }

  void want(const Directives& directives, const Place* beside) {
    headers_.usesFileName = headers_.usesFileName || directives.usesFileName;
    for (const std::string& name : directives.headers) {
      if (beside != nullptr) wantWithin(*beside, name);
      if (!searched_.insert(name).second) continue;
      for (const Place& directory : search_) wantWithin(directory, name);
    }
    for (const std::string& folder : directives.folders) {
      if (!folders_.insert(folder).second) continue;
      for (const Place& directory : search_) wantAllIn(directory, folder);
    }
  }

  void wantAllIn(const Place& parent, std::string_view name) {
    const Place folder{joinedPath(parent.label, name), joinedPath(parent.path, name)};
    os::Listing listing = os::listDirectory(folder.path);
    if (listing.problem == ENOENT || listing.problem == ENOTDIR) return;
    if (listing.problem != 0 || labels_.size() > 64 * kMostHeaders) {
      throw Uncacheable("the headers in " + detail::quote(folder.path) + " cannot be listed");
    }
    std::ranges::sort(listing.paths);
    for (const std::filesystem::path& path : listing.paths) {
      wantWithin(folder, path.filename().native());
      if (os::hasType(path, os::FileType::Directory)) wantAllIn(folder, path.filename().native());
    }
  }

  void shareOut(std::size_t count, const detail::Task& task) const {
    const std::size_t useful = std::clamp<std::size_t>(count / kHeadersPerThread, 1, threads_);
    detail::parallelFor(count, static_cast<unsigned>(useful), task);
  }

  void visitAll(std::vector<Visit> visits) {
    shareOut(visits.size(), [&](std::size_t i, unsigned) { visits[i].examine(); });
    std::vector<Visit*> unread;
    for (Visit& visit : visits) {
      if (visit.file && admit(visit)) unread.push_back(&visit);
    }
    shareOut(unread.size(), [&](std::size_t i, unsigned) { unread[i]->read(form_, *known_); });
    for (const Visit* visit : unread) {
      const Place beside{parentOf(visit->place.label), parentOf(visit->place.path)};
      want(*visit->directives, &beside);
      if (!known_->contains(visit->hash)) newScans_.emplace(visit->hash, visit->directives);
    }
    for (Visit& visit : visits) {
      if (!visit.file && form_ == HeaderForm::Hash) continue;
      headers_.files.emplace(std::move(visit.place.label), std::move(visit.content));
    }
  }

  // False for a file that was seen under another name.
  bool admit(Visit& visit) {
    const auto [first, isNew] =
        seen_.emplace(Identity(visit.file->id, visit.directory), visit.place.label);
    if (!isNew) {
      // That two names are one file matters to #pragma once.
      visit.content = Attribute::List{first->second};
      return false;
    }
    bytes_ += visit.file->size;
    if (seen_.size() > kMostHeaders || bytes_ > kMostHeaderBytes) {
      visit.refuse("takes the headers past 4,096 files or 64 MiB");
    }
    return true;
  }

  HeaderForm form_;
  unsigned threads_ = os::resolveThreads(0);
  std::shared_ptr<const Scans> known_ = scansOfProcess().get();
  Scans newScans_;
  std::vector<Place> search_;
  std::unordered_map<std::string, bool> isMissing_;
  std::unordered_set<std::string> labels_;
  std::unordered_set<std::string> searched_;  // Names that were looked for in all of `search_`.
  std::set<std::string> folders_;
  std::vector<Visit> wanted_;
  std::map<Identity, std::string> seen_;
  std::size_t bytes_ = 0;
  Headers headers_;
};

}  // namespace

Headers gatherHeaders(const Directives& directives, const std::vector<SearchDirectory>& search,
                      HeaderForm form) {
  return HeaderWalk(search, form).run(directives);
}

}  // namespace poppack::c_source
