#include "fuzz/reseal.hpp"

#include <xxhash.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <span>
#include <utility>
#include <vector>

namespace poppack::fuzz {
namespace {

using std::uint16_t;
using std::uint32_t;
using std::uint64_t;
using std::uint8_t;

constexpr uint64_t kRecord = 40;
constexpr uint64_t kFooter = 128;

struct OutOfBounds {};

uint64_t aligned(uint64_t offset, uint64_t to) { return (offset + to - 1) / to * to; }

// Payloads are taken to be of one chunk: a fuzzer's inputs are far smaller.
class SegmentSealer {
 public:
  explicit SegmentSealer(std::span<char> bytes) : bytes_(bytes) {}

  // Gives the segment's size. `previous` is the checksum of the footer before, and becomes its own.
  uint64_t seal(uint64_t& previous) {
    const bool mirror = (get<uint8_t>(32) & 1) != 0;
    const auto attributes = get<uint32_t>(12);
    set(24, XXH3_64bits(at(kRecord, attributes), attributes));
    sealRecord(0, kRecord);
    content_ = hash(kRecord, attributes);
    uint64_t next = kRecord + attributes;
    while (has(next, "SECT")) next = sealSection(next);
    sealRecord(next, kRecord);

    const auto indexSize = get<uint32_t>(next + 8);
    const uint64_t footer = aligned(next + kRecord + indexSize + kFooter, 4096) - kFooter;
    try {
      if (mirror) mirrorInto(footer - indexSize);
    } catch (const OutOfBounds&) {  // A broken index is worth sealing too.
    }
    set(footer + 48, hash(footer - indexSize, indexSize));
    set(footer + 64, content_);
    if (get<uint8_t>(footer + 13) != 0) set(footer + 104, previous);
    sealRecord(footer, kFooter);
    previous = get<uint64_t>(footer + 120);
    return footer + kFooter;
  }

 private:
  struct Span {
    uint64_t start;
    uint64_t end;
  };

  char* at(uint64_t offset, uint64_t size) const {
    if (offset > bytes_.size() || size > bytes_.size() - offset) throw OutOfBounds();
    return bytes_.data() + offset;
  }
  template <typename T>
  T get(uint64_t offset) const {
    T value;
    std::memcpy(&value, at(offset, sizeof value), sizeof value);
    return value;
  }
  void set(uint64_t offset, auto value) {
    std::memcpy(at(offset, sizeof value), &value, sizeof value);
  }
  void copy(uint64_t to, uint64_t from, uint64_t size) {
    std::memmove(at(to, size), at(from, size), size);
  }
  bool has(uint64_t offset, const char* tag) const {
    return std::memcmp(at(offset, 4), tag, 4) == 0;
  }
  XXH128_hash_t hash(uint64_t offset, uint64_t size) const {
    return XXH3_128bits(at(offset, size), size);
  }
  void sealRecord(uint64_t offset, uint64_t size) {
    set(offset + size - 8, XXH3_64bits_withSeed(at(offset, size), size - 8, offset));
  }

  uint64_t sealSection(uint64_t start) {
    const auto descriptor = get<uint32_t>(start + 4);
    set(start + 24, XXH3_64bits(at(start + kRecord, descriptor), descriptor));
    sealRecord(start, kRecord);
    uint64_t next = start + kRecord + descriptor;
    uint64_t rawSize = get<uint8_t>(start + 8) == 0 ? get<uint64_t>(start + 16) : 0;
    if (rawSize != 0) {
      next = aligned(next, 1U << get<uint8_t>(start + 10) % 22);
      chunks_.push_back(hash(next, rawSize));
      next += rawSize;
    }
    while (has(next, "FRAM")) {
      const auto stored = get<uint32_t>(next + 4);
      if (get<uint8_t>(next + 12) == 5) children_.emplace_back(chunks_.size(), next);
      set(next + 16, chunks_.emplace_back(hash(next + kRecord, stored)));
      sealRecord(next, kRecord);
      rawSize = get<uint8_t>(next + 12) == 0 ? stored : 0;
      next += kRecord + stored;
    }
    if (rawSize != 0) {
      const std::array digested{chunks_.back().low64, chunks_.back().high64, rawSize};
      set(next + 16, XXH3_128bits(digested.data(), sizeof digested));
    }
    sealRecord(next, kRecord);
    const std::array link{content_, hash(start + kRecord, descriptor),
                          get<XXH128_hash_t>(next + 16)};
    content_ = XXH3_128bits(link.data(), sizeof link);
    sections_.push_back({start, next});
    return next + kRecord;
  }

  uint64_t vectorIn(uint64_t index, uint64_t field) const {
    const uint64_t table = index + get<uint32_t>(index);
    const uint64_t vtable = table - static_cast<uint64_t>(get<std::int32_t>(table));
    const uint64_t reference = table + get<uint16_t>(vtable + 4 + 2 * field);
    return reference + get<uint32_t>(reference) + 4;
  }

  void mirrorInto(uint64_t index) {
    copy(vectorIn(index, 5), kRecord, get<uint32_t>(12));
    for (uint64_t i = 0; i < chunks_.size(); ++i) set(vectorIn(index, 1) + 32 * i, chunks_[i]);
    for (const auto& [chunk, frame] : children_)
      copy(vectorIn(index, 1) + 32 * chunk + 30, frame + 14, 2);
    for (uint64_t entry = vectorIn(index, 0); const auto& [start, end] : sections_) {
      copy(entry, end + 16, 16);
      copy(entry + 24, end + 8, 8);
      copy(entry + 50, start + 8, 3);
      copy(vectorIn(index, 3) + get<uint32_t>(entry + 32), start + kRecord,
           get<uint32_t>(start + 4));
      entry += 56;
    }
  }

  std::span<char> bytes_;
  XXH128_hash_t content_{};
  std::vector<Span> sections_;
  std::vector<XXH128_hash_t> chunks_;
  std::vector<std::pair<uint64_t, uint64_t>> children_;  // Each one's number and its FrameRecord.
};

}  // namespace

std::string resealed(std::string file) {
  uint64_t previous = 0;
  try {
    for (std::span<char> rest = file; !rest.empty();) {
      rest = rest.subspan(SegmentSealer(rest).seal(previous));
    }
  } catch (const OutOfBounds&) {  // What came before is sealed.
  }
  return file;
}

}  // namespace poppack::fuzz
