#include "loading.hpp"

#include <algorithm>
#include <unordered_map>

#include "memory.hpp"

namespace poppack::python {
namespace {

void withRequests(const nb::list& requests, const auto& work) {
  std::vector<Buffer> borrowed;
  std::vector<LoadRequest> wanted;
  for (const nb::handle request : requests) {
    borrowed.push_back(borrowWritableBytes(request[1]));
    wanted.push_back(
        {nb::cast<Section>(request[0]), borrowed.back(), nb::cast<std::uint64_t>(request[2])});
  }
  withoutGil([&] { work(wanted); });
}

}  // namespace

std::pair<std::vector<Section>, std::vector<std::size_t>> untie(
    const std::vector<Section>& sections) {
  std::vector<Section> distinct;
  std::vector<std::size_t> places;
  std::unordered_multimap<std::string_view, std::size_t> byName;
  for (Section section : sections) {
    while (section.layout() == Layout::Alias) section = *section.original();
    const auto [first, last] = byName.equal_range(section.name());
    const auto same = std::find_if(
        first, last, [&](const auto& seen) { return distinct[seen.second] == section; });
    places.push_back(same == last ? distinct.size() : same->second);
    if (same != last) continue;
    distinct.push_back(section);
    byName.emplace(distinct.back().name(), places.back());
  }
  return {std::move(distinct), std::move(places)};
}

nb::list loadTied(const Reader& reader, const std::vector<Section>& sections, bool map) {
  // A process may have only so many mappings, and each call makes at least one.
  constexpr std::uint64_t kSmallestMapped = 1 << 20;
  const auto untied = untie(sections);
  const std::vector<Section>& distinct = untied.first;
  std::uint64_t mappable = 0;
  for (const Section& section : distinct) mappable += section.isContiguous() ? section.size() : 0;
  const auto isMapped = [&](const Section& section) {
    return map && mappable >= kSmallestMapped && section.isContiguous();
  };
  std::vector<Buffer> buffers = withoutGil([&] {
    std::vector<Section> toMap;
    std::vector<Section> toRead;
    for (const Section& one : distinct) (isMapped(one) ? toMap : toRead).push_back(one);
    std::vector<Buffer> mapped = reader.viewCopyOnWrite(toMap);
    std::vector<Buffer> read = reader.load(toRead);
    auto nextMapped = mapped.begin();
    auto nextRead = read.begin();
    std::vector<Buffer> all;
    all.reserve(distinct.size());
    for (const Section& one : distinct) {
      all.push_back(std::move(*(isMapped(one) ? nextMapped : nextRead)++));
    }
    return all;
  });
  nb::list lent;
  for (Buffer& buffer : buffers) lent.append(lend(std::move(buffer)));
  nb::list result;
  for (const std::size_t place : untied.second) result.append(lent[place]);
  return result;
}

void readManyInto(const Reader& reader, const nb::list& requests) {
  withRequests(requests, [&](std::span<const LoadRequest> wanted) { reader.readInto(wanted); });
}

void updateMany(const Reader& reader, const nb::list& requests) {
  withRequests(requests, [&](std::span<const LoadRequest> held) { reader.updateInPlace(held); });
}

void readStaged(const std::vector<Section>& sections, nb::handle staging, nb::handle deliver) {
  Buffer memory = borrowWritableBytes(staging);
  withoutGil([&] {
    readThrough(sections, memory, [&](std::span<const StagedRange> ranges) {
      const HeldGil gil;
      nb::list items;
      for (const auto& [section, offset, bytes] : ranges) {
        items.append(nb::make_tuple(section, offset, bytes.data() - memory.data(), bytes.size()));
      }
      callBack(deliver, nb::make_tuple(items));
    });
  });
}

}  // namespace poppack::python
