#include "base/text_set.hpp"

#include <algorithm>

#include "base/hashing.hpp"

namespace poppack::detail {

bool TextSet::insert(std::string_view text) {
  if (size_ >= slots_.size() / 2) grow();
  const auto hash = static_cast<std::uint32_t>(hash64(text, seed_));
  const std::size_t mask = slots_.size() - 1;
  std::size_t at = hash & mask;
  for (; slots_[at].number != 0; at = (at + 1) & mask) {
    if (slots_[at].hash != hash) continue;
    const std::size_t begin = ends_[slots_[at].number - 1];
    if (texts_.compare(begin, ends_[slots_[at].number] - begin, text) == 0) return false;
  }
  texts_.append(text);
  slots_[at] = {hash, ++size_};
  ends_[size_] = texts_.size();
  return true;
}

void TextSet::grow() {
  std::vector<Slot> larger(std::max<std::size_t>(16, 2 * slots_.size()));
  ends_.resize(larger.size() / 2 + 1);
  const std::size_t mask = larger.size() - 1;
  for (const Slot& slot : slots_) {
    if (slot.number == 0) continue;
    std::size_t at = slot.hash & mask;
    while (larger[at].number != 0) at = (at + 1) & mask;
    larger[at] = slot;
  }
  slots_ = std::move(larger);
}

}  // namespace poppack::detail
