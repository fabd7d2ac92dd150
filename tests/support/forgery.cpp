#include "support/forgery.hpp"

#include <xxhash.h>

#include <algorithm>
#include <array>

namespace poppack::test {

using std::uint16_t;
using std::uint32_t;
using std::uint64_t;
using std::uint8_t;

Forgery::Forgery(std::string file) : bytes_(std::move(file)), index_(get<uint64_t>(footer() + 32)) {
  std::size_t at = 40 + get<uint32_t>(12);
  while (bytes_.compare(at, 4, "SECT") == 0) {
    Section& found = sections_.emplace_back();
    found.start = at;
    at += 40 + get<uint32_t>(at + 4);
    if (const auto size = get<uint64_t>(found.start + 16); size != 0) {
      const std::size_t alignment =
          std::max(1U << get<uint8_t>(found.start + 10), size >= 1U << 20 ? 4096U : 1U);
      at = (at + alignment - 1) / alignment * alignment + size;
    }
    for (; bytes_.compare(at, 4, "FRAM") == 0; at += 40 + get<uint32_t>(at + 4)) {
      found.frames.push_back(at);
    }
    found.end = at;
    at += 40;
  }
  indexRecord_ = at;
}

Forgery& Forgery::replace(std::string_view from, std::string_view to) {
  for (auto at = bytes_.find(from); at != std::string::npos; at = bytes_.find(from, at + 1)) {
    bytes_.replace(at, to.size(), to);
  }
  return *this;
}

Forgery& Forgery::setKind(std::size_t number, uint16_t kind) {
  set(tableField(section(number) + 40, 0), kind);
  set(tableField(indexVector(3) + get<uint32_t>(entry(number) + 32), 0), kind);
  set(entry(number) + 48, kind);
  uint64_t kinds = 0;
  for (std::size_t other = 0; other < sections_.size(); ++other) {
    kinds |= 1ULL << std::min<int>(get<uint16_t>(entry(other) + 48), 63);
  }
  return set(footer() + 96, kinds);
}

std::string Forgery::sealed() {
  const auto attributesSize = std::min<std::size_t>(get<uint32_t>(12), bytes_.size() - 40);
  set(24, XXH3_64bits(&bytes_[40], attributesSize));
  sealRecord(0, 40);
  XXH128_hash_t content = XXH3_128bits(&bytes_[40], attributesSize);
  for (const Section& each : sections_) {
    const char* descriptor = &bytes_[each.start + 40];
    const auto size = std::min<std::size_t>(get<uint32_t>(each.start + 4), each.end - each.start);
    set(each.start + 24, XXH3_64bits(descriptor, size));
    sealRecord(each.start, 40);
    for (const std::size_t frame : each.frames) sealRecord(frame, 40);
    sealRecord(each.end, 40);
    const std::array link{content, XXH3_128bits(descriptor, size),
                          get<XXH128_hash_t>(each.end + 16)};
    content = XXH3_128bits(link.data(), sizeof link);
  }
  sealRecord(indexRecord_, 40);
  set(footer() + 48, XXH3_128bits(&bytes_[index_], footer() - index_));
  set(footer() + 64, content);
  sealRecord(footer(), 128);
  return bytes_;
}

// Of the root table of the FlatBuffer that starts at `buffer`.
std::size_t Forgery::tableField(std::size_t buffer, std::size_t field) const {
  const std::size_t table = buffer + get<uint32_t>(buffer);
  const std::size_t vtable = table - static_cast<std::size_t>(get<std::int32_t>(table));
  return table + get<uint16_t>(vtable + 4 + 2 * field);
}

std::size_t Forgery::indexVector(std::size_t field) const {
  const std::size_t reference = tableField(index_, field);
  return reference + get<uint32_t>(reference) + 4;
}

void Forgery::sealRecord(std::size_t offset, std::size_t size) {
  set(offset + size - 8, XXH3_64bits_withSeed(&bytes_[offset], size - 8, offset));
}

}  // namespace poppack::test
