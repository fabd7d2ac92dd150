#include "codec/word_changes.hpp"

#include <array>
#include <bit>

#include "codec/byte_planes.hpp"
#include "codec/stored_plane.hpp"

namespace poppack::detail {
namespace {

// This step passes over as many words, and changes none.
constexpr std::size_t kSkipOnly = 255;

// The steps, and then the planes of the changes. Each has room for one byte a word.
template <typename Word>
class ChangeList {
 public:
  ChangeList(std::byte* room, std::size_t words) : room_(room), words_(words) {}

  void add(std::size_t position, Word change) {
    std::size_t gap = position - std::exchange(next_, position + 1);
    for (; gap >= kSkipOnly; gap -= kSkipOnly) room_[steps_++] = std::byte{kSkipOnly};
    room_[steps_++] = static_cast<std::byte>(gap);
    for (std::size_t k = 0; k < sizeof(Word); ++k) {
      room_[(k + 1) * words_ + changes_] = static_cast<std::byte>(change >> 8 * k);
    }
    ++changes_;
  }

  std::pair<std::size_t, std::size_t> counts() const { return {steps_, changes_}; }

 private:
  std::byte* room_;
  std::size_t words_;
  std::size_t next_ = 0;
  std::size_t steps_ = 0;
  std::size_t changes_ = 0;
};

// Gives the numbers of steps and of changes.
template <typename Word>
std::pair<std::size_t, std::size_t> listChanges(Bytes base, Bytes chunk, std::byte* room) {
  constexpr std::size_t kBits = 8 * sizeof(Word);
  ChangeList<Word> list(room, chunk.size() / sizeof(Word));
  const auto compare = [&](std::size_t at, std::size_t size) {
    std::uint64_t before = 0;
    std::uint64_t after = 0;
    std::memcpy(&before, base.data() + at, size);
    std::memcpy(&after, chunk.data() + at, size);
    for (std::uint64_t left = before ^ after; left != 0;) {
      const std::size_t lane = std::countr_zero(left) / kBits;
      const auto change = static_cast<Word>(left >> lane * kBits);
      list.add(at / sizeof(Word) + lane, change);
      left ^= std::uint64_t{change} << lane * kBits;
    }
  };
  const std::size_t whole = alignDown(chunk.size(), 8);
  for (std::size_t at = 0; at < whole; at += 8) compare(at, 8);
  compare(whole, chunk.size() - whole);
  return list.counts();
}

template <typename Word>
void changeWords(Bytes steps, PlaneStarts planes, std::size_t changes, MutableBytes words) {
  const std::size_t count = words.size() / sizeof(Word);
  std::size_t position = 0;
  std::size_t used = 0;
  for (const std::byte step : steps) {
    position += static_cast<std::size_t>(step);
    if (step == std::byte{kSkipOnly}) continue;
    require(position < count && used < changes, "has more changes than words or than it states");
    Word word = 0;
    std::byte* place = words.data() + position++ * sizeof word;
    std::memcpy(&word, place, sizeof word);
    for (std::size_t k = 0; k < sizeof word; ++k) {
      word ^= static_cast<Word>(static_cast<Word>(planes[k][used]) << 8 * k);
    }
    std::memcpy(place, &word, sizeof word);
    ++used;
  }
  require(used == changes, "has fewer changes than it states");
}

auto withWordOf(std::size_t width, const auto& work) {
  if (width == 1) return work(std::uint8_t{});
  if (width == 2) return work(std::uint16_t{});
  return width == 4 ? work(std::uint32_t{}) : work(std::uint64_t{});
}

}  // namespace

Bytes ChangeEncoder::encode(Bytes base, Bytes chunk, std::size_t width, ZstdEncoder& zstd) {
  if (equalBytes(base, chunk)) return {};
  const std::size_t words = chunk.size() / width;
  const MutableBytes planes = planes_.get((width + 1) * words);
  const auto [steps, changes] = withWordOf(
      width, [&](auto word) { return listChanges<decltype(word)>(base, chunk, planes.data()); });

  const MutableBytes body = body_.get(planes.size() + (width + 4) * sizeof(PlaneSize));
  MutableBytes room = body;
  for (const std::size_t number : {width, steps, changes}) {
    putNumber(room, static_cast<std::uint32_t>(number));
  }
  putPlane(room, planes.first(steps), zstd, trial_);
  for (std::size_t k = 1; k <= width; ++k) {
    putPlane(room, planes.subspan(k * words, changes), zstd, trial_);
  }
  return body.first(body.size() - room.size());
}

void applyChanges(Bytes body, MutableBytes words, ZstdDecoder& zstd, Scratch& scratch) {
  if (body.empty()) return;
  const auto takeCount = [&] { return takeNumber<std::uint32_t>(body, "its counts"); };
  const std::size_t width = takeCount();
  const std::size_t stepCount = takeCount();
  const std::size_t changes = takeCount();
  require(std::has_single_bit(width) && width <= 8 && words.size() % width == 0,
          "is not a whole number of words of {} bytes", width);
  require(changes != 0 && changes <= stepCount && stepCount <= words.size() / width,
          "has {} changes in {} steps", changes, stepCount);

  MutableBytes room = scratch.get(alignUp(stepCount + width * changes, 64 * kKiB));
  const Bytes steps(takePlane(body, takeFront(room, stepCount), zstd), stepCount);
  PlaneStarts planes{};
  for (std::size_t k = 0; k < width; ++k)
    planes[k] = takePlane(body, takeFront(room, changes), zstd);
  require(body.empty(), "has bytes after its last plane");
  withWordOf(width, [&](auto word) { changeWords<decltype(word)>(steps, planes, changes, words); });
}

}  // namespace poppack::detail
