#include "codec/chunk_codec.hpp"

#include <algorithm>
#include <array>
#include <cstring>

#include "codec/byte_planes.hpp"
#include "codec/stored_plane.hpp"
#include "os/memory.hpp"
#include "support/hashing.hpp"

namespace poppack::detail {
namespace {

// Above this level the user wants size more than speed, and no guess is made.
constexpr int kHighestQuickLevel = 3;

std::size_t widthOf(Filter filter) {
  return filter == Filter::None ? 0 : std::size_t{1} << static_cast<int>(filter);
}

// Whether a few short runs, late in the chunk, also come earlier.
bool hasDistantRepeat(Bytes chunk) {
  constexpr std::size_t kRun = 32;
  return std::ranges::any_of(std::array{5U, 6U, 8U}, [&](std::size_t eighths) {
    const std::size_t at = chunk.size() / 8 * eighths - kRun;
    return os::findBytes(chunk.first(at), chunk.subspan(at, kRun)) != nullptr;
  });
}

}  // namespace

Filter filterFor(const ElementType& type) noexcept {
  switch (type.standard().value_or(ElementType::U8)) {
    case ElementType::F16:
    case ElementType::BF16:
    case ElementType::C32: return Filter::Float16;
    case ElementType::F32:
    case ElementType::C64: return Filter::Float32;
    case ElementType::F64:
    case ElementType::C128: return Filter::Float64;
    default: return Filter::None;
  }
}

void checkDecodable(Filter filter, Codec codec, std::uint64_t features) {
  const auto refuse = [](const char* what, auto value) {
    fail(ErrorCode::Unsupported, "uses {} {}, which needs a newer Poppack", what,
         static_cast<int>(value));
  };
  if (filter > Filter::Float64) refuse("filter", filter);
  const bool isKnown = codec <= Codec::Planes ||
                       (needsBase(codec) && (features & kDeltaFeature) != 0) ||
                       (codec == Codec::Parent && (features & kCrossFeature) != 0);
  if (!isKnown) refuse("codec", codec);
}

EncodedChunk ChunkEncoder::encode(Bytes chunk, Filter filter, int level, Scratch& scratch) {
  const std::size_t width = widthOf(filter);
  EncodedChunk best;
  if (width == 0 || chunk.size() % width != 0) {
    best = {Codec::Zstd, zstd_.compress(chunk, level, scratch)};
  } else {
    best = {Codec::Planes, encodePlanes(chunk, width, scratch)};
    if (mayBeatPlanes(chunk, best.stored.size(), level)) {
      const Bytes plain = zstd_.compress(chunk, level, trial_);
      if (plain.size() < best.stored.size()) {
        std::swap(scratch, trial_);
        best = {Codec::Zstd, plain};
      }
    }
  }
  return savesEnough(best.stored, chunk) ? best : EncodedChunk{Codec::Raw, chunk};
}

Bytes ChunkEncoder::encodePlanes(Bytes chunk, std::size_t width, Scratch& scratch) {
  const std::size_t count = chunk.size() / width;
  const MutableBytes planes = planes_.get(chunk.size());
  splitPlanes(chunk, width, planes.data());
  const MutableBytes out = scratch.get(chunk.size() + width * sizeof(PlaneSize));
  MutableBytes room = out;
  for (std::size_t k = 0; k < width; ++k) {
    putPlane(room, planes.subspan(k * count, count), zstd_, trial_);
  }
  return out.first(out.size() - room.size());
}

// Whole floats repeat in tensors that are very sparse, tiled or of few values, and zstd alone does
// better there. It is several times slower than planes, so it is tried on a sample first.
bool ChunkEncoder::mayBeatPlanes(Bytes chunk, std::size_t planesSize, int level) {
  constexpr std::size_t kSampleShare = 8;
  const bool isMostlyEmpty = planesSize < chunk.size() / 4;
  if (level > kHighestQuickLevel || chunk.size() < 32 * kKiB || isMostlyEmpty) return true;
  if (hasDistantRepeat(chunk)) return true;
  const Bytes sample = chunk.first(chunk.size() / kSampleShare);
  // With a margin, since a sample has fewer repeats than the whole.
  return zstd_.compress(sample, level, trial_).size() * kSampleShare < planesSize + planesSize / 16;
}

void ChunkDecoder::decode(const EncodedChunk& chunk, Filter filter, MutableBytes out) {
  if (chunk.codec == Codec::Raw) return copyBytes(chunk.stored, out.data());
  if (chunk.codec == Codec::Zstd) return zstd_.decompress(chunk.stored, out);
  decodePlanes(chunk.stored, widthOf(filter), out);
}

void ChunkDecoder::decodeAfter(Bytes parent, const EncodedChunk& chunk, MutableBytes out) {
  if (chunk.codec != Codec::Parent) return decode(chunk, Filter::None, out);
  zstd_.decompress(chunk.stored, out, parent);
}

void ChunkDecoder::decodeDelta(Codec codec, const DeltaChunk& delta, Bytes window,
                               MutableBytes out) {
  if (codec == Codec::Changes) {
    applyChanges(delta.body, out, zstd_, planes_);
  } else {
    zstd_.decompress(delta.body, out, window);
  }
  require(hash128(out) == delta.decoded, "does not decode to the bytes that it was made from");
}

void ChunkDecoder::decodePlanes(Bytes stored, std::size_t width, MutableBytes out) {
  require(width != 0, "has planes, but its section has no filter");
  require(out.size() % width == 0, "has planes, but is not a whole number of elements");
  const std::size_t count = out.size() / width;
  const MutableBytes room = planes_.get(out.size());
  PlaneStarts planes{};
  for (std::size_t k = 0; k < width; ++k) {
    planes[k] = takePlane(stored, room.subspan(k * count, count), zstd_);
  }
  require(stored.empty(), "has bytes after its last plane");
  joinPlanes(planes, width, out);
}

}  // namespace poppack::detail
