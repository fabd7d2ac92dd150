#include "convert/common/window.hpp"

#include <algorithm>

#include "support/region.hpp"

namespace poppack::convert {

Bytes Window::at(const Source& source, std::uint64_t offset, std::uint64_t size) {
  const std::uint64_t end = start_ + held_.size();
  if (offset < start_ || offset >= end) {
    const std::size_t wanted = std::max(offset == end ? 4 * held_.size() : 0, smallest_);
    if (memory_.empty()) memory_ = Buffer(largest_);
    const MutableBytes room(memory_.data(),
                            std::min<std::uint64_t>({wanted, largest_, source.size() - offset}));
    clear();  // In case the read fails.
    detail::readAt(source, offset, room);
    start_ = offset;
    held_ = room;
  }
  const Bytes rest = held_.subspan(offset - start_);
  return rest.first(std::min<std::uint64_t>(rest.size(), size));
}

}  // namespace poppack::convert
