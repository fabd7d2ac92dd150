#include "convert/common/region.hpp"

#include <algorithm>
#include <cstring>

#include "convert/common/messages.hpp"

namespace poppack::convert {

Region::Region(std::uint64_t size, Fetch fetch, Access access, std::string name)
    : origin_(std::make_shared<Origin>(Origin{std::move(fetch), access, std::move(name)})),
      size_(size) {}

Region Region::of(std::string bytes) {
  const std::size_t size = bytes.size();
  return {size, [bytes = std::move(bytes)](std::uint64_t offset, MutableBytes out) {
            std::memcpy(out.data(), bytes.data() + offset, out.size());
          }};
}

Region Region::of(const Section& section) {
  return {section.size(),
          [section](std::uint64_t offset, MutableBytes out) { section.readInto(out, offset); }};
}

Region Region::zeros(std::uint64_t size) {
  return {size, [](std::uint64_t, MutableBytes out) { std::memset(out.data(), 0, out.size()); }};
}

Region Region::joined(std::vector<Region> parts, std::string name) {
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
  return {starts.back(), fetch, Access::InOrder, std::move(name)};
}

void Region::require(std::uint64_t offset, std::uint64_t size, std::string_view what) const {
  if (offset <= size_ && size <= size_ - offset) return;
  fail(ErrorCode::Truncated, "truncated: it ends at byte {}, but {} needs {} bytes from byte {}",
       size_, what, size, offset);
}

void Region::read(std::uint64_t offset, MutableBytes out) const {
  require(offset, out.size(), "a read");
  if (!out.empty()) origin_->fetch(offset_ + offset, out);
}

std::string Region::text(std::uint64_t offset, std::uint64_t size, std::string_view what) const {
  require(offset, size, what);
  std::string bytes(size, '\0');
  read(offset, bytes);
  return bytes;
}

std::string Region::start(std::uint64_t size) const {
  return text(0, std::min(size, size_), "its start");
}

Region Region::slice(std::uint64_t offset, std::uint64_t size) const {
  require(offset, size, "a part");
  Region part = *this;
  part.offset_ += offset;
  part.size_ = size;
  return part;
}

}  // namespace poppack::convert
