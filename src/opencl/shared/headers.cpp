#include "opencl/shared/headers.hpp"

#include <sys/stat.h>

#include <deque>
#include <fstream>
#include <map>
#include <tuple>

#include "opencl/shared/uncacheable.hpp"

namespace poppack::opencl::detail {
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
  using Identity = std::tuple<dev_t, ino_t, dev_t, ino_t>;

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
  }

  void visit(const Place& place) {
    const auto refuse = [&](const std::string& why) {
      throw Uncacheable("the header " + Attribute(place.path.native()).toString() + ' ' + why);
    };
    struct stat file {};
    struct stat directory {};
    if (::stat(place.path.c_str(), &file) != 0) {
      if (errno != ENOENT && errno != ENOTDIR) refuse("cannot be looked for");
      return;
    }
    if (S_ISDIR(file.st_mode)) return;
    if (!S_ISREG(file.st_mode)) refuse("is not a regular file");
    ::stat(place.path.parent_path().c_str(), &directory);
    const auto [first, isNew] = seen_.emplace(
        Identity(file.st_dev, file.st_ino, directory.st_dev, directory.st_ino), place.label);
    if (!isNew) {
      // That two names are one file matters to #pragma once.
      headers_.files[place.label] = Attribute::List{first->second};
      return;
    }
    bytes_ += static_cast<std::size_t>(file.st_size);
    if (seen_.size() > kMostHeaders || bytes_ > kMostHeaderBytes) {
      refuse("takes the headers past 4,096 files or 64 MiB");
    }

    std::ifstream in(place.path, std::ios::binary);
    std::string text(static_cast<std::size_t>(file.st_size), '\0');
    if (!in.read(text.data(), file.st_size) || in.peek() != EOF) refuse("cannot be read whole");
    const Place beside{fs::path(place.label).parent_path(), place.path.parent_path()};
    try {
      want(scanDirectives(text), &beside);
    } catch (const Uncacheable& error) {
      refuse(std::string("stands in the way: ") + error.what());
    }
    headers_.files[place.label] = std::move(text);
  }

  const std::vector<SearchDirectory>& search_;
  std::deque<Place> wanted_;
  std::map<Identity, std::string> seen_;
  std::size_t bytes_ = 0;
  Headers headers_;
};

}  // namespace

Headers gatherHeaders(const Directives& directives, const std::vector<SearchDirectory>& search) {
  return HeaderWalk(search).run(directives);
}

}  // namespace poppack::opencl::detail
