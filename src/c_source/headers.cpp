#include "c_source/headers.hpp"

#include <algorithm>
#include <cerrno>
#include <deque>
#include <map>

#include "c_source/uncacheable.hpp"
#include "os/files/file.hpp"
#include "os/files/paths.hpp"
#include "support/call_context.hpp"
#include "support/text.hpp"

namespace poppack::c_source {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kMostHeaders = 4096;
constexpr std::size_t kMostHeaderBytes = 64 << 20;

class HeaderWalk {
 public:
  explicit HeaderWalk(const std::vector<SearchDirectory>& search) : search_(search) {}

  Headers run(const Directives& start) {
    want(start, nullptr);
    for (; !wanted_.empty(); wanted_.pop_front()) visit(wanted_.front());
    return std::move(headers_);
  }

 private:
  using Place = SearchDirectory;
  // What a header includes depends on the directory through which it was found, too.
  using Identity = std::pair<os::FileId, os::FileId>;

  void want(const Directives& directives, const Place* beside) {
    headers_.usesFileName = headers_.usesFileName || directives.usesFileName;
    for (const std::string& name : directives.headers) {
      const auto within = [&](const Place& directory) {
        // An absolute name replaces the directory, in both.
        const Place place{fs::path(directory.label) / name, directory.path / name};
        if (headers_.files.emplace(place.label, nullptr).second) wanted_.push_back(place);
      };
      if (beside != nullptr) within(*beside);
      for (const Place& directory : search_) within(directory);
    }
    for (const std::string& folder : directives.folders) {
      if (!folders_.insert(folder).second) continue;
      for (const Place& directory : search_) {
        wantAllIn({fs::path(directory.label) / folder, directory.path / folder});
      }
    }
  }

  void wantAllIn(const Place& folder) {
    os::Listing listing = os::listDirectory(folder.path);
    if (listing.problem == ENOENT || listing.problem == ENOTDIR) return;
    if (listing.problem != 0 || headers_.files.size() > 64 * kMostHeaders) {
      throw Uncacheable("the headers in " + detail::quote(folder.path.native()) +
                        " cannot be listed");
    }
    std::ranges::sort(listing.paths);
    for (const fs::path& path : listing.paths) {
      const Place place{fs::path(folder.label) / path.filename(), path};
      if (headers_.files.emplace(place.label, nullptr).second) wanted_.push_back(place);
      if (os::hasType(path, os::FileType::Directory)) wantAllIn(place);
    }
  }

  void visit(const Place& place) {
    const auto refuse = [&](const std::string& why) {
      throw Uncacheable("the header " + detail::quote(place.path.native()) + ' ' + why);
    };
    const std::optional<os::FileStatus> file = os::statusOf(place.path);
    if (!file) {
      if (errno != ENOENT && errno != ENOTDIR) refuse("cannot be looked for");
      return;
    }
    if (file->type == os::FileType::Directory) return;
    if (file->type != os::FileType::Regular) refuse("is not a regular file");
    const std::optional<os::FileStatus> directory = os::statusOf(place.path.parent_path());
    const auto [first, isNew] =
        seen_.emplace(Identity(file->id, directory ? directory->id : os::FileId()), place.label);
    if (!isNew) {
      // That two names are one file matters to #pragma once.
      headers_.files[place.label] = Attribute::List{first->second};
      return;
    }
    bytes_ += file->size;
    if (seen_.size() > kMostHeaders || bytes_ > kMostHeaderBytes) {
      refuse("takes the headers past 4,096 files or 64 MiB");
    }

    std::string text(file->size + 1, '\0');  // One more, to see that the file ends there.
    const auto read = [&] { text.resize(os::File::open(place.path, os::kRead).read(text)); };
    if (detail::failureOf(read) || text.size() != file->size) refuse("cannot be read whole");
    const Place beside{fs::path(place.label).parent_path(), place.path.parent_path()};
    try {
      want(scanDirectives(text), &beside);
    } catch (const Uncacheable& error) {
      refuse(std::string("stands in the way: ") + error.what());
    }
    headers_.files[place.label] = std::move(text);
  }

  const std::vector<SearchDirectory>& search_;
  std::set<std::string> folders_;
  std::deque<Place> wanted_;
  std::map<Identity, std::string> seen_;
  std::size_t bytes_ = 0;
  Headers headers_;
};

}  // namespace

Headers gatherHeaders(const Directives& directives, const std::vector<SearchDirectory>& search) {
  return HeaderWalk(search).run(directives);
}

}  // namespace poppack::c_source
