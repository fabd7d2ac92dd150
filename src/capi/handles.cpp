#include "capi/handles.hpp"

namespace poppack::capi {

const std::vector<Section>& OpenReader::sections() const {
  return sections_.get([&] { return reader.sections(); });
}

const std::deque<ShownSegment>& OpenReader::segments() const {
  return segments_.get([&] {
    std::deque<ShownSegment> all;
    for (SegmentInfo& info : reader.segments()) {
      ShownSegment& shown = all.emplace_back(ShownSegment{std::move(info)});
      shown.attributes = jsonOf(shown.info.attributes);
      for (const auto& [name, hash] : shown.info.programs)
        shown.programs.push_back({toC(name), toC(hash)});
    }
    return all;
  });
}

std::size_t OpenReader::indexOfOriginal(const Section& original) const {
  const std::vector<Section>& all = sections();
  const Originals& byName = byName_.get([&] {
    Originals places;
    for (std::size_t i = 0; i < all.size(); ++i) places.emplace(all[i].name(), i);
    return places;
  });
  const auto [first, last] = byName.equal_range(original.name());
  return std::find_if(first, last, [&](const auto& one) { return all[one.second] == original; })
      ->second;
}

}  // namespace poppack::capi
