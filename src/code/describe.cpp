#include <algorithm>

#include "code/formats/formats.hpp"
#include "support/fail.hpp"

namespace poppack::code {
namespace {

// A stream keeps the chunk that it has checked, which suits many short reads. For one thread.
class PayloadSource final : public Source {
 public:
  explicit PayloadSource(const Section& section)
      : size_(section.size()), stream_(section.stream()) {}

  std::string name() const override { return {}; }
  std::uint64_t size() const override { return size_; }
  void read(std::span<const ReadRequest> requests) const override {
    for (const auto& [offset, out] : requests) {
      stream_->seekg(static_cast<std::streamoff>(offset));
      stream_->read(reinterpret_cast<char*>(out.data()), static_cast<std::streamsize>(out.size()));
    }
  }

 private:
  std::uint64_t size_;
  std::unique_ptr<std::istream> stream_;
};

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

}  // namespace

std::optional<Description> describe(const Source& source) {
  using namespace detail;
  Budget budget;
  for (const auto format :
       {describeElf, describeFatbin, describeBundle, describeSpirv, describePtx}) {
    if (std::optional<Description> code = format(Region(source, budget))) {
      sortEntryPoints(*code);
      return code;
    }
  }
  return std::nullopt;
}

std::optional<Description> describe(const Section& section) {
  return describe(PayloadSource(section));
}

}  // namespace poppack::code
