#include "convert/common/transpose.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>

#include "convert/common/messages.hpp"
#include "convert/common/transfer.hpp"
#include "os/files/spool.hpp"

namespace poppack::convert {
namespace {

// Not a power of two, which would put a tile's rows in the same cache sets.
constexpr std::uint64_t kTileBytes = 15'000'000;

Shape reversed(const Shape& shape) { return {shape.rbegin(), shape.rend()}; }

std::uint64_t volume(const Shape& shape) {
  return std::accumulate(shape.begin(), shape.end(), std::uint64_t{1}, std::multiplies());
}

// Steps `index` through the first `axes` axes in row-major order. False once it has been round.
bool stepIndex(Shape& index, std::size_t axes, const Shape& limits) {
  while (axes-- > 0) {
    if (++index[axes] < limits[axes]) return true;
    index[axes] = 0;
  }
  return false;
}

// As long along the last axes as along the first, so that reads and writes are both in long runs.
Shape chooseTile(const Shape& shape, std::uint64_t itemSize) {
  const std::uint64_t items = kTileBytes / itemSize;
  const auto side = static_cast<std::uint64_t>(std::sqrt(static_cast<double>(items)));
  Shape tile(shape.size(), 1);
  for (const bool fromFirst : {true, false}) {
    std::uint64_t room = side;
    for (std::size_t i = 0; i < shape.size(); ++i) {
      const std::size_t axis = fromFirst ? i : shape.size() - 1 - i;
      const std::uint64_t taken = std::min(shape[axis], room);
      tile[axis] = std::max(tile[axis], taken);
      room /= taken;
    }
  }
  return tile;
}

// Visits each contiguous run of a box within a row-major array, with its first item and its length.
void forEachRun(const Shape& shape, const Shape& corner, const Shape& box, const auto& visit) {
  std::size_t outerAxes = shape.size() - 1;
  std::uint64_t length = box.back();
  while (outerAxes > 0 && box[outerAxes] == shape[outerAxes]) length *= box[--outerAxes];
  Shape index(shape.size(), 0);
  do {
    std::uint64_t first = 0;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      first = first * shape[axis] + corner[axis] + index[axis];
    }
    visit(first, length);
  } while (stepIndex(index, outerAxes, box));
}

// `itemSize` may be a compile-time constant, which turns each copy into one instruction.
void reverseBox(const std::byte* in, std::byte* out, const Shape& box, auto itemSize) {
  const Shape outBox = reversed(box);
  const std::uint64_t stride = volume(box) / box.front() * itemSize;
  Shape index(box.size(), 0);
  do {
    std::uint64_t first = 0;
    for (std::size_t axis = box.size() - 1; axis-- > 0;) first = first * outBox[axis] + index[axis];
    const std::byte* column = in + first * itemSize;
    for (std::uint64_t i = 0; i < box.front(); ++i, out += itemSize) {
      std::memcpy(out, column + i * stride, itemSize);
    }
  } while (stepIndex(index, box.size() - 1, outBox));
}

void reverseTile(const std::byte* in, std::byte* out, const Shape& box, std::size_t itemSize) {
  switch (itemSize) {
    case 1: return reverseBox(in, out, box, std::integral_constant<std::size_t, 1>());
    case 2: return reverseBox(in, out, box, std::integral_constant<std::size_t, 2>());
    case 4: return reverseBox(in, out, box, std::integral_constant<std::size_t, 4>());
    case 8: return reverseBox(in, out, box, std::integral_constant<std::size_t, 8>());
    default: return reverseBox(in, out, box, itemSize);
  }
}

}  // namespace

Region reverseAxes(const Region& in, Shape shape, bool isSeekCheap) {
  std::erase(shape, 1);
  if (shape.size() < 2 || in.size() == 0) return in;
  const std::uint64_t itemSize = in.size() / volume(shape);
  withContext(in.name(), [&] {
    if (itemSize <= kTileBytes) return;
    fail(ErrorCode::LimitExceeded,
         "an array in Fortran order has items of {} bytes, over the limit of {}", itemSize,
         kTileBytes);
  });
  const Region source = isSeekCheap ? in : spooled(in);
  const std::string name = source.name();
  const Shape tile = chooseTile(shape, itemSize);
  const std::size_t rank = shape.size();
  Shape tileCounts(rank);
  for (std::size_t i = 0; i < rank; ++i) tileCounts[i] = (shape[i] + tile[i] - 1) / tile[i];

  Buffer gathered(volume(tile) * itemSize);
  Buffer turned(gathered.size());
  const auto out = std::make_shared<os::Spool>();
  Shape which(rank, 0);
  Shape corner(rank);
  Shape box(rank);
  do {
    for (std::size_t i = 0; i < rank; ++i) {
      corner[i] = which[i] * tile[i];
      box[i] = std::min(tile[i], shape[i] - corner[i]);
    }
    std::byte* next = gathered.data();
    forEachRun(shape, corner, box, [&](std::uint64_t first, std::uint64_t length) {
      withContext(name, [&] { source.read(first * itemSize, {next, length * itemSize}); });
      next += length * itemSize;
    });
    reverseTile(gathered.data(), turned.data(), box, itemSize);
    next = turned.data();
    forEachRun(reversed(shape), reversed(corner), reversed(box),
               [&](std::uint64_t first, std::uint64_t length) {
                 out->write(first * itemSize, {next, length * itemSize});
                 next += length * itemSize;
               });
    detail::throwIfStopped();
  } while (stepIndex(which, rank, tileCounts));
  return Region(out);
}

}  // namespace poppack::convert
