#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "common/progress.hpp"
#include "popinspect/differences.hpp"
#include "popinspect/elements.hpp"
#include "support/bytes.hpp"

namespace poppack::tools {
namespace {

// Two NaNs are equal, and so are the two zeros.
NumberFormat::Number gapBetween(NumberFormat::Number a, NumberFormat::Number b) {
  return a == b || (std::isnan(a) && std::isnan(b)) ? 0 : std::fabs(a - b);
}

struct Gaps {
  std::uint64_t values = 0;
  std::uint64_t finite = 0;
  std::uint64_t notFinite = 0;
  NumberFormat::Number largest = 0;
  NumberFormat::Number sum = 0;
  std::uint64_t largestAt = 0;

  void add(NumberFormat::Number gap, std::uint64_t index) {
    if (gap == 0) return;
    ++(std::isfinite(gap) ? finite : notFinite);
    if (!std::isfinite(gap)) return;
    sum += gap;
    if (gap > largest) largestAt = index;
    largest = std::max(largest, gap);
  }

  std::string toString() const {
    std::string text = fmt::format("{} of {} differ", finite + notFinite, values);
    if (finite != 0) {
      text += fmt::format(", by at most {:.6g} (at element {}) and {:.6g} on average",
                          static_cast<double>(largest), largestAt,
                          static_cast<double>(sum / static_cast<NumberFormat::Number>(finite)));
    }
    if (notFinite != 0) text += fmt::format("; {} by a NaN or an infinity", notFinite);
    return text;
  }
};

std::string compareNumbers(const Section& before, const Section& after) {
  constexpr std::uint64_t kRun = 64;  // Whole bytes, whatever the type.
  NumberReader a(before);
  NumberReader b(after);
  const bool haveOneType = before.tensorInfo().type == after.tensorInfo().type;
  const std::uint64_t step = a.format().isComplex() ? 2 : 1;
  Gaps gaps;
  for (; a.next() && b.next(); gaps.values += a.count() / step) {
    for (std::uint64_t first = 0; first < a.count(); first += kRun) {
      const std::uint64_t count = std::min(kRun, a.count() - first);
      if (haveOneType && detail::equalBytes(a.bytesOf(first, count), b.bytesOf(first, count)))
        continue;
      for (std::uint64_t i = first; i < first + count; i += step) {
        const NumberFormat::Number gap = gapBetween(a.at(i), b.at(i));
        gaps.add(step == 1 ? gap : std::hypot(gap, gapBetween(a.at(i + 1), b.at(i + 1))),
                 gaps.values + i / step);
      }
    }
  }
  return gaps.toString();
}

// For a type whose values we cannot decode, such as a quantised one.
std::string compareBlocks(const Section& before, const Section& after, std::uint64_t blockSize) {
  const auto a = before.stream();
  const auto b = after.stream();
  std::string pieceOfA(std::min<std::uint64_t>(detail::kMiB, before.size()), '\0');
  std::string pieceOfB = pieceOfA;
  std::uint64_t changed = 0;
  std::uint64_t counted = 0;  // Where the last block that changed ends.
  for (std::uint64_t at = 0; at < before.size(); at += pieceOfA.size()) {
    const std::uint64_t size = std::min<std::uint64_t>(pieceOfA.size(), before.size() - at);
    a->read(pieceOfA.data(), static_cast<std::streamsize>(size));
    b->read(pieceOfB.data(), static_cast<std::streamsize>(size));
    for (std::uint64_t i = 0; i < size; ++i) {
      if (pieceOfA[i] == pieceOfB[i] || at + i < counted) continue;
      ++changed;
      counted = ((at + i) / blockSize + 1) * blockSize;
    }
  }
  return fmt::format("{} of {} blocks differ; this type's values are not decoded", changed,
                     before.size() / blockSize);
}

}  // namespace

std::string valueChanges(const Section& before, const Section& after) {
  const TensorInfo a = before.tensorInfo();
  const TensorInfo b = after.tensorInfo();
  const auto arraysIn = [](const Section& one) {
    return one.size() / std::max<std::uint64_t>(1, one.tensorInfo().byteSize());
  };
  if (a.shape != b.shape || arraysIn(before) != arraysIn(after))
    return "not compared, as the shapes differ";
  const ProgressBar progress("comparing", before.size() + after.size());
  if (a.type.standard() && b.type.standard() &&
      NumberFormat(*a.type.standard()).isComplex() ==
          NumberFormat(*b.type.standard()).isComplex()) {
    return compareNumbers(before, after);
  }
  return a.type == b.type ? compareBlocks(before, after, a.type.blockBytes())
                          : "not compared, as the types differ";
}

}  // namespace poppack::tools
