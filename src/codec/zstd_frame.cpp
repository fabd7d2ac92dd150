#include "codec/zstd_frame.hpp"

#include <zstd.h>

#include <algorithm>
#include <bit>

#include "support/bytes.hpp"
#include "support/fail.hpp"

namespace poppack::detail {
namespace {

constexpr int kHighestLazyLevel = 10;

// With valid settings and room for the worst case, only an allocation can fail.
Bytes compressed(MutableBytes room, std::size_t result) {
  if (ZSTD_isError(result) != 0) throw std::bad_alloc();
  return room.first(result);
}

}  // namespace

void checkLevel(int level) {
  if (level < 1 || level > ZSTD_maxCLevel()) {
    fail(ErrorCode::InvalidArgument, "the compression level is {}, not 1 to {}", level,
         ZSTD_maxCLevel());
  }
}

ZSTD_CCtx* ZstdEncoder::context() {
  if (!context_) context_.reset(ZSTD_createCCtx(), ZSTD_freeCCtx);
  if (!context_) throw std::bad_alloc();
  return context_.get();
}

Bytes ZstdEncoder::compress(Bytes bytes, int level, Scratch& scratch) {
  const MutableBytes room = scratch.get(ZSTD_compressBound(bytes.size()));
  // This call ignores the parameters that the other calls leave in the context.
  return compressed(room, ZSTD_compressCCtx(context(), room.data(), room.size(), bytes.data(),
                                            bytes.size(), level));
}

Bytes ZstdEncoder::entropyCode(Bytes bytes, Scratch& scratch) {
  const MutableBytes room = scratch.get(ZSTD_compressBound(bytes.size()));
  ZSTD_CCtx_reset(context(), ZSTD_reset_session_and_parameters);
  ZSTD_CCtx_setParameter(context(), ZSTD_c_strategy, ZSTD_fast);
  ZSTD_CCtx_setParameter(context(), ZSTD_c_minMatch, 7);
  ZSTD_CCtx_setParameter(context(), ZSTD_c_hashLog, 6);
  return compressed(
      room, ZSTD_compress2(context(), room.data(), room.size(), bytes.data(), bytes.size()));
}

Bytes ZstdEncoder::compressAfter(Bytes prefix, Bytes bytes, int level, Scratch& scratch) {
  // zstd gives other bytes for neighbours in memory, which some allocators make by chance.
  const bool areNeighbours = prefix.data() + prefix.size() == bytes.data();
  const std::size_t bound = ZSTD_compressBound(bytes.size());
  MutableBytes spare = scratch.get(bound + (areNeighbours ? bytes.size() : 0));
  const MutableBytes room = takeFront(spare, bound);
  if (areNeighbours) {
    copyBytes(bytes, spare.data());
    bytes = spare;
  }
  ZSTD_CCtx_reset(context(), ZSTD_reset_session_and_parameters);
  ZSTD_CCtx_setParameter(context(), ZSTD_c_compressionLevel, level);
  ZSTD_CCtx_setParameter(context(), ZSTD_c_windowLog, 23);
  if (level <= ZSTD_CLEVEL_DEFAULT) {
    // With the tables of these levels, most of the prefix would be forgotten.
    ZSTD_CCtx_setParameter(context(), ZSTD_c_hashLog, 18);
    ZSTD_CCtx_setParameter(context(), ZSTD_c_chainLog, 17);
  } else if (const std::size_t total = prefix.size() + bytes.size();
             total < kMiB && level <= kHighestLazyLevel) {
    // A larger table finds hardly more, and takes a third of the time to clear.
    const auto sizeLog2 = static_cast<int>(std::bit_width(total));
    ZSTD_CCtx_setParameter(context(), ZSTD_c_hashLog, std::max(sizeLog2 - 1, 10));
  }
  compressed(room, ZSTD_CCtx_refPrefix(context(), prefix.data(), prefix.size()));
  return compressed(
      room, ZSTD_compress2(context(), room.data(), room.size(), bytes.data(), bytes.size()));
}

void ZstdDecoder::decompress(Bytes frame, MutableBytes out, Bytes prefix) {
  if (!context_) context_.reset(ZSTD_createDCtx(), ZSTD_freeDCtx);
  if (!context_) throw std::bad_alloc();
  if (!prefix.empty() &&
      ZSTD_isError(ZSTD_DCtx_refPrefix(context_.get(), prefix.data(), prefix.size())) != 0) {
    throw std::bad_alloc();
  }
  const std::size_t size =
      ZSTD_decompressDCtx(context_.get(), out.data(), out.size(), frame.data(), frame.size());
  if (ZSTD_isError(size) != 0) {
    fail(ErrorCode::Corrupt, "does not decode: {}", ZSTD_getErrorName(size));
  }
  require(ZSTD_findFrameCompressedSize(frame.data(), frame.size()) == frame.size(),
          "is more than one zstd frame");
  require(size == out.size(), "decodes to {} bytes, not {}", size, out.size());
}

}  // namespace poppack::detail
