#include "container/read/distinct_requests.hpp"

#include <algorithm>

#include "container/read/segment.hpp"

namespace poppack::detail {
namespace {

bool isRepeat(const LoadRequest& a, const LoadRequest& b) {
  return a.out.data() == b.out.data() && a.out.size() == b.out.size() && a.offset == b.offset &&
         a.section.digest() == b.section.digest();
}

}  // namespace

DistinctRequests::DistinctRequests(std::span<const LoadRequest> given) : given_(given) {
  std::vector<std::pair<std::uintptr_t, std::size_t>> starts;  // With the request's number.
  starts.reserve(given.size());
  for (std::size_t i = 0; i < given.size(); ++i) {
    const MutableBytes out = given[i].out;
    if (!out.empty()) starts.emplace_back(reinterpret_cast<std::uintptr_t>(out.data()), i);
  }
  if (!std::ranges::is_sorted(starts)) std::ranges::sort(starts);

  std::vector<bool> repeats;
  for (std::size_t i = 1; i < starts.size(); ++i) {
    const LoadRequest& before = given[starts[i - 1].second];
    const LoadRequest& request = given[starts[i].second];
    if (starts[i].first - starts[i - 1].first >= before.out.size()) continue;
    if (!isRepeat(before, request)) {
      failAt(request.section, ErrorCode::InvalidArgument,
             "its memory overlaps that for " + before.section.toString());
    }
    repeats.resize(given.size());
    repeats[starts[i].second] = true;
  }
  for (std::size_t i = 0; i < repeats.size(); ++i) {
    if (!repeats[i]) fewer_.push_back(given[i]);
  }
}

}  // namespace poppack::detail
