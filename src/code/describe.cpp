#include <algorithm>

#include "code/formats/formats.hpp"

namespace poppack::code {
namespace {

// Also gives a container the entry points of its images.
void sortEntryPoints(Description& code) {
  std::vector<std::string>& names = code.entryPoints;
  for (Description& image : code.images) {
    sortEntryPoints(image);
    names.insert(names.end(), image.entryPoints.begin(), image.entryPoints.end());
  }
  std::ranges::sort(names);
  names.erase(std::unique(names.begin(), names.end()), names.end());
}

std::optional<Description> describeRegion(const detail::Region& bytes) {
  using namespace detail;
  Budget budget;
  const Region metered = budget.metered(bytes);
  for (const auto format :
       {describeElf, describeFatbin, describeBundle, describeSpirv, describePtx}) {
    if (std::optional<Description> code = format(metered, budget)) {
      sortEntryPoints(*code);
      return code;
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<Description> describe(const Source& source) {
  return describeRegion({source.size(), [&](std::uint64_t offset, MutableBytes out) {
                           poppack::detail::readAt(source, offset, out);
                         }});
}

std::optional<Description> describe(const Section& section) {
  // A stream keeps the chunk that it has checked, which suits many short reads.
  const std::unique_ptr<std::istream> stream = section.stream();
  return describeRegion({section.size(), [&](std::uint64_t offset, MutableBytes out) {
                           stream->seekg(static_cast<std::streamoff>(offset));
                           stream->read(reinterpret_cast<char*>(out.data()),
                                        static_cast<std::streamsize>(out.size()));
                         }});
}

}  // namespace poppack::code
