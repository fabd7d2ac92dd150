#include "format/text_set.hpp"

#include <algorithm>

#include "io/buffer.hpp"
#include "support/hashing.hpp"

namespace poppack::detail {
namespace {

std::uint8_t tagOf(std::uint32_t hash) noexcept {
  return static_cast<std::uint8_t>(hash >> 24 | 1);
}

}  // namespace

bool TextSet::insert(std::string_view text) {
  if (size_ >= slots_.size() / 2) grow();
  const std::uint32_t hash = hashOf(text);
  const std::size_t place = placeOf(text, hash);
  if (tags_[place] != 0) return false;
  reserveMore(texts_, text.size());
  reserveMore(ends_, 1);
  texts_.insert(texts_.end(), text.begin(), text.end());
  tags_[place] = tagOf(hash);
  slots_[place] = {hash, size_++};
  ends_.push_back(texts_.size());
  return true;
}

std::optional<std::size_t> TextSet::numberOf(std::string_view text) const noexcept {
  if (size_ == 0) return std::nullopt;
  const std::size_t place = placeOf(text, hashOf(text));
  if (tags_[place] == 0) return std::nullopt;
  return slots_[place].number;
}

std::uint32_t TextSet::hashOf(std::string_view text) const noexcept {
  return static_cast<std::uint32_t>(hash64(text, seed_));
}

std::size_t TextSet::placeOf(std::string_view text, std::uint32_t hash) const noexcept {
  const std::size_t mask = slots_.size() - 1;
  std::size_t at = hash & mask;
  for (; tags_[at] != 0; at = (at + 1) & mask) {
    if (tags_[at] != tagOf(hash) || slots_[at].hash != hash) continue;
    const std::size_t index = slots_[at].number;
    const std::size_t begin = index == 0 ? 0 : ends_[index - 1];
    if (std::string_view(texts_.data() + begin, ends_[index] - begin) == text) break;
  }
  return at;
}

void TextSet::grow() {
  const std::size_t count = std::max<std::size_t>(16, 2 * slots_.size());
  std::vector<Slot> larger;
  reserveMore(larger, count);
  larger.resize(count);
  std::vector<std::uint8_t> tags(count);
  for (std::size_t old = 0; old < slots_.size(); ++old) {
    if (tags_[old] == 0) continue;
    std::size_t at = slots_[old].hash & (count - 1);
    while (tags[at] != 0) at = (at + 1) & (count - 1);
    larger[at] = slots_[old];
    tags[at] = tags_[old];
  }
  slots_ = std::move(larger);
  tags_ = std::move(tags);
}

}  // namespace poppack::detail
