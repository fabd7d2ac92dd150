#include "convert/common/regions.hpp"

#include <algorithm>
#include <cstring>

namespace poppack::convert {

Region regionOf(std::string bytes) { return Region(Source::fromMemory(std::move(bytes))); }

Region regionOf(const Section& section) {
  return {section.size(), [section](std::uint64_t offset, MutableBytes out) {
            const detail::Unreported own;
            section.readInto(out, offset);
          }};
}

Region zeros(std::uint64_t size) {
  return {size, [](std::uint64_t, MutableBytes out) { std::memset(out.data(), 0, out.size()); }};
}

Region joined(std::vector<Region> parts, std::string name) {
  std::vector<std::uint64_t> starts{0};
  for (const Region& part : parts) starts.push_back(starts.back() + part.size());
  const auto fetch = [parts = std::move(parts), starts](std::uint64_t offset, MutableBytes out) {
    auto i = static_cast<std::size_t>(std::ranges::upper_bound(starts, offset) - starts.begin());
    for (; !out.empty(); ++i) {
      const std::uint64_t size = std::min<std::uint64_t>(out.size(), starts[i] - offset);
      parts[i - 1].read(offset - starts[i - 1], out.first(size));
      offset += size;
      out = out.subspan(size);
    }
  };
  return {starts.back(), fetch, std::move(name)};
}

}  // namespace poppack::convert
